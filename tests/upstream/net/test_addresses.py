"""The address rule as a pure function. Nothing here opens a socket."""

from ipaddress import ip_address

import pytest

from app.settings import SetupError
from app.upstream.net.addresses import AllowedHosts, is_public, origins_of

PRIVATE = [
    "0.0.0.0",
    "0.1.2.3",
    "10.1.2.3",
    "100.64.0.1",
    "127.0.0.1",
    "127.255.0.9",
    "169.254.169.254",
    "168.63.129.16",
    "172.16.0.1",
    "192.0.0.192",
    "192.168.1.1",
    "198.18.0.1",
    "224.0.0.1",
    "240.0.0.1",
    "255.255.255.255",
    "::",
    "::1",
    "::127.0.0.1",
    "::ffff:10.0.0.1",
    "::ffff:0:10.0.0.1",
    "64:ff9b::10.0.0.1",
    "64:ff9b:1::8.8.8.8",
    "2002:7f00:1::",
    "2001::1",
    "2001:db8::1",
    "fc00::1",
    "fe80::1%eth0",
    "fec0::1",
    "ff02::1",
]
PUBLIC = ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8", "2002:808:808::"]


@pytest.mark.parametrize("address", PRIVATE + PUBLIC)
def test_only_globally_routed_addresses_are_public(address):
    assert is_public(ip_address(address)) == (address in PUBLIC)


@pytest.mark.parametrize(
    "host", ["localhost", "LocalHost.", "api.localhost", "127.1", "2130706433", "0x7f.1", "0177.0.0.1", "0", "::1"]
)
def test_every_spelling_of_this_machine_is_blocked(host):
    assert AllowedHosts().blocks(host)


@pytest.mark.parametrize(
    ("setting", "host", "blocked"),
    [
        ("", "api.example.com", False),
        ("", "notlocalhost", False),
        ("10.0.0.0/8", "10.9.9.9", False),
        ("10.0.0.0/8", "::ffff:10.9.9.9", False),
        ("10.0.0.0/8", "192.168.0.1", True),
        ("a.internal, 127.0.0.1", "localhost", False),
        ("LOCALHOST", "localhost", False),
        ("localhost", "127.0.0.1", True),
        ("[::1] fd00::/8", "fd00::5", False),
    ],
)
def test_the_setting_opens_only_what_it_lists(setting, host, blocked):
    assert AllowedHosts(setting).blocks(host) == blocked


def test_a_pattern_names_subdomains_only():
    allowed = AllowedHosts("*.corp.example")
    hosts = ["a.b.corp.example", "corp.example", "evilcorp.example", "a.corp.example.net"]
    assert list(filter(allowed.names, hosts)) == ["a.b.corp.example"]


@pytest.mark.parametrize("setting", ["http://a.internal", "a.internal:8080", "10.0.0.0/99", "*"])
def test_a_malformed_setting_stops_the_start(setting):
    with pytest.raises(SetupError, match="SPECBRIDGE_ALLOW_HOSTS"):
        AllowedHosts(setting)


def test_spellings_of_one_origin_are_one():
    assert origins_of("HTTPS://API.Example.com:443/v1", "https://user@api.example.com", "ftp://x", "/v1", None) == [
        "https://api.example.com"
    ]
    assert origins_of("http://[::1]:81/", "http://bücher.example") == [
        "http://[::1]:81",
        "http://xn--bcher-kva.example",
    ]

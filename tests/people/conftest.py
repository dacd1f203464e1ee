import pytest

from tests.support.hosted import Hosted, shared_database_url
from tests.support.people import Browser, Provider, public_site
from tests.support.server import ok, scope


@pytest.fixture(scope="package")
def _provider():
    with Provider() as running:
        yield running


@pytest.fixture
def provider(_provider):
    _provider.reset()
    return _provider


@pytest.fixture(scope="package", params=["sqlite", "postgresql"])
def replicas(request, _provider, tmp_path_factory):
    """Two on one database, at which people sign in. The first has the public address."""
    folder = tmp_path_factory.mktemp("people")
    settings = _provider.settings | {"database_url": shared_database_url(request, folder), "secret_key": "shared"}
    with (
        public_site(folder / "first", **settings) as first,
        Hosted(folder / "second", public_url=first.url, **settings) as second,
    ):
        yield first, second


@pytest.fixture
def site(replicas):
    return replicas[0]


@pytest.fixture
def other(replicas):
    return replicas[1]


@pytest.fixture
def member(site, provider, domain):
    """Signs in a new person, with a role that is named after the test's domain and by default opens that."""

    def sign_in(*scopes):
        role = {"name": domain, "match": {"groups": domain}, "scopes": scopes or [scope(f"apis/{domain}/**")]}
        ok(site.admin.call("/system/role/write", role))
        browser, subject = Browser(site.url), provider.person(groups=["all", domain])
        assert browser.sign_in(provider, subject).headers["location"] == f"{site.url}/ui"
        browser.subject, browser.owner = subject, f"user:{subject}"
        return browser

    return sign_in

"""A bucket: sharing it with other programs, and where requests and keys may go."""

import ssl

import pytest
import trustme

from tests.support.api import Answer, Api
from tests.support.hosted import Hosted
from tests.support.mounts import reason, register
from tests.support.server import ok, scope
from tests.support.stores import KEYS, Shelf, in_bucket

EMPTY = Answer(b"<ListBucketResult></ListBucketResult>", headers={"Content-Type": "application/xml"})


def test_entries_are_plain_objects_that_other_programs_read_and_write(admin, s3, domain):
    shelf = Shelf.mounted(admin, domain, **in_bucket(admin, s3.url, f"/{domain}/"))
    ok(shelf.write("ours.md", "# Ours", contentType="text/markdown"))
    sent = s3.send("GET", f"{domain}/ours.md")
    assert (sent.text, sent.headers["content-type"]) == ("# Ours", "text/markdown")
    headers = {"Content-Type": "text/csv", "Cache-Control": "no-cache", "x-amz-meta-team": "ops"}
    for key in ("/theirs.csv", "/folder/", "/folder/in", "-outside"):
        s3.send("PUT", domain + key, b"" if key.endswith("/") else b"a,b", headers)
    assert (shelf.paths(), shelf.paths(path="folder")) == (["folder/", "ours.md", "theirs.csv"], ["folder/in"])

    tagged = ok(shelf.call("update", path="theirs.csv", patch={"metadata": {"Seen": "yes"}}))
    assert (tagged["metadata"], shelf.get("theirs.csv")["content"]) == ({"team": "ops", "Seen": "yes"}, "a,b")
    assert s3.send("GET", f"{domain}/theirs.csv").headers["cache-control"] == "no-cache"
    s3.send("PUT", f"{domain}/theirs.csv", b"c,d", headers)
    assert reason(shelf.write("theirs.csv", ifVersion=tagged["version"])) == (409, "version_mismatch")
    assert reason(shelf.write("a", metadata={"long": "x" * 1400})) == (400, "over_limit")

    hub = Shelf.mounted(admin, f"{domain}-skills", "skillhub", **in_bucket(admin, s3.url, domain))
    assert (hub.paths(), reason(hub.publish(id="ours.md"))) == ([], (409, "not_a_skill"))
    assert reason(hub.call("remove", id="ours.md")) == (404, "no_such_skill")


def test_a_bucket_is_probed_on_mounting_and_a_new_key_counts_at_once(admin, s3, domain):
    wrong = in_bucket(admin, s3.url, domain, KEYS | {"secretAccessKey": "wrong"}, domain)
    refusal = register(admin, domain, "context", **wrong)
    assert refusal.status_code == 503 and "refused the key" in refusal.text and KEYS["accessKeyId"] not in refusal.text
    assert admin.call("/system/registry/get", path=domain).status_code == 404

    shelf = Shelf.mounted(admin, domain, **in_bucket(admin, s3.url, domain, KEYS, domain))
    ok(shelf.write("a"))
    in_bucket(admin, s3.url, domain, KEYS | {"secretAccessKey": "wrong"}, domain)
    assert reason(shelf.call("get", path="a")) == (503, "upstream_refused")


def test_another_programs_write_between_the_check_and_ours_is_a_conflict(admin, api, domain):
    e_tags = ['"1"']

    def answer(request):
        if request.method == "PUT":
            e_tags.append('"2"')
            return Answer(b"", 412)
        return Answer(b"", headers={"ETag": e_tags[-1]}) if request.method == "HEAD" else EMPTY

    api.answer = answer
    shelf = Shelf.mounted(admin, domain, **in_bucket(admin, api.url))
    assert reason(shelf.write("a", ifVersion=shelf.get("a")["version"])) == (409, "version_mismatch")
    assert [each.headers["If-Match"] for each in api.received if each.method == "PUT"] == ['"1"']


def test_a_large_write_whose_source_changes_leaves_the_entry_as_it_was(admin, s3, api, domain):
    def answer(request):
        head = Answer(b"", headers={"ETag": '"1"', "Content-Length": 6 * 1024 * 1024})
        return head if request.method == "HEAD" else EMPTY if "list-type" in request.query else Answer(b"", 412)

    api.answer = answer
    source = Shelf.mounted(admin, f"{domain}-source", **in_bucket(admin, api.url))
    shelf = Shelf.mounted(admin, domain, **in_bucket(admin, s3.url, domain))
    ok(shelf.write("a", "before"))
    assert reason(shelf.write("a", f"ref:node://{source.path}/big")) == (409, "entry_changed")
    assert shelf.get("a")["content"] == "before"


def test_nothing_is_taken_from_the_environment(admin, api, domain, monkeypatch):
    api.answer = lambda request: {"GET": EMPTY, "HEAD": Answer(b"", 404)}.get(
        request.method, Answer(b"", headers={"ETag": '"1"'})
    )
    with Api() as elsewhere:
        places = ["AWS_ENDPOINT_URL_S3", "AWS_METADATA_ENDPOINT", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "HTTP_PROXY"]
        variables = dict.fromkeys(places, elsewhere.url) | {"AWS_SERVER_SIDE_ENCRYPTION": "aws:kms"}
        names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SSE_KMS_KEY_ID"]
        for name, value in (variables | dict.fromkeys(names, "of-the-machine")).items():
            monkeypatch.setenv(name, value)
        for keys in (KEYS | {"accessKeyId": ""}, {"accessKeyId": "alone"}, "one string"):
            config = in_bucket(admin, api.url, keys=keys, secret=domain)
            assert reason(register(admin, domain, "context", **config)) == (503, "secret_unusable")
        assert reason(register(admin, domain, "context", **config | {"authRef": None})) == (400, "bad_config")
        assert api.received == []
        ok(Shelf.mounted(admin, domain, **in_bucket(admin, api.url)).write("a"))
        assert elsewhere.received == []
    assert all(KEYS["accessKeyId"] in each.headers["Authorization"] for each in api.received)
    assert not any("of-the-machine" in str(each.headers) for each in api.received)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_private_endpoint_takes_an_admin_of_the_path(admin, api, domain, host):
    api.answer = EMPTY
    config = in_bucket(admin, api.url.replace("127.0.0.1", host))
    registering, secrets = scope(f"{domain}/**", "read register"), scope("system/secret", "admin")
    assert reason(register(admin.holder(registering), domain, "context", **config)) == (403, "may_not_use_secrets")
    assert reason(register(admin.holder(registering, secrets), domain, "context", **config)) == (403, "address_blocked")
    assert api.received == []
    ok(register(admin.holder(scope(f"{domain}/**", "read register admin"), secrets), domain, "context", **config))


def test_allowed_hosts_open_a_private_endpoint(home, api):
    api.answer = EMPTY
    with Hosted(home, allow_hosts="127.0.0.1") as server:
        agent = server.admin.holder(scope("kept/**", "read register"), scope("system/secret", "admin"))
        assert Shelf.mounted(agent, "kept/here", **in_bucket(server.admin, api.url)).paths() == []


def test_a_redirect_to_another_origin_is_not_followed(admin, api, domain):
    with Api() as elsewhere:
        api.answer, elsewhere.answer = Answer(b"", 307, {"Location": f"{elsewhere.url}/shelf"}), EMPTY
        refusal = register(admin, domain, "context", **in_bucket(admin, api.url))
        assert refusal.status_code == 503 and "redirects elsewhere" in refusal.text
        assert elsewhere.received == []


def test_tls_is_checked_and_a_private_ca_can_be_named(admin, domain):
    authority, context, api = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Api()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    api._server.socket, api.answer = context.wrap_socket(api._server.socket, server_side=True), EMPTY
    with api:
        config = in_bucket(admin, api.url.replace("http:", "https:"))
        assert reason(register(admin, domain, "context", **config)) == (503, "certificate_refused")
        assert Shelf.mounted(admin, domain, network={"ca": authority.cert_pem.bytes().decode()}, **config).paths() == []


@pytest.mark.parametrize(
    ("change", "status", "said"),
    [
        ({"endpoint": "ftp://127.0.0.1"}, 400, "endpoint"),
        ({"bucket": "a/../b"}, 400, "bucket"),
        ({"prefix": "a/../b"}, 400, "prefix"),
        ({"buckett": "a"}, 400, "Did you mean `bucket`"),
        ({}, 503, "has no bucket `shelf` (NoSuchBucket)"),
    ],
)
def test_a_wrong_place_is_explained(admin, api, domain, change, status, said):
    api.answer = Answer(b"<Error><Code>NoSuchBucket</Code></Error>", 404)
    config = in_bucket(admin, api.url)
    config["providerConfig"] |= change
    refusal = register(admin, domain, "context", **config)
    assert refusal.status_code == status and said in refusal.json()["message"], refusal.text

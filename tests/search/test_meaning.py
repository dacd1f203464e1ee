"""Search by meaning, with a server whose vectors the test knows, and with the default model."""

import json
import re
import threading

import pytest

from benchmarks.harness.programs import free_port, model_folder
from tests.support.api import Answer, Api, document
from tests.support.hosted import Hosted
from tests.support.server import Server, eventually, ok, refused, scope

SHOP = {
    "POST /refunds": {"operationId": "createRefund", "summary": "Create a refund", "tags": ["money"]},
    "GET /shipments": {"operationId": "listShipments", "summary": "List shipments", "tags": ["post"]},
    "DELETE /customers/{id}": {"operationId": "deleteCustomer", "summary": "Delete a customer", "tags": ["people"]},
    "GET /coupons": {"operationId": "listCoupons", "summary": "List coupons", "tags": ["offers"]},
}
TOPICS = ["refund|repay", "shipment|parcel", "customer|buyer", "coupon|discount", "soup", "glacier", "violin", "order"]


class Embedder(Api):
    """Answers as OpenAI's API does. A vector says which topics a text mentions, and one more marks a text of none."""

    def __init__(self):
        super().__init__()
        self.answer = self.embed

    @staticmethod
    def embed(request):
        topics = [[float(bool(re.search(t, text, re.I))) for t in TOPICS] for text in json.loads(request.body)["input"]]
        return Answer(
            {"data": [{"index": at, "embedding": [*row, float(not any(row))]} for at, row in enumerate(topics)]}
        )

    def count(self, word):
        return sum(text.count(word) for request in self.received for text in json.loads(request.body)["input"])


@pytest.fixture
def embedder():
    with Embedder() as running:
        yield running


def status(client):
    return client.catalog("info")["search"]


def ready(server, operations=SHOP, domain="shop"):
    ok(server.admin.upload(document(operations), domain=domain, name="main"))
    eventually(lambda: status(server.admin)["meaning"] == "ready", 120)
    return server.admin


def paths(client, query, **more):
    return [hit["path"] for hit in client.catalog("search", query=query, **more)["endpoints"]]


def test_words_answer_until_the_vectors_are_ready(home, embedder):
    release = threading.Event()
    embedder.answer = lambda request: release.wait(60) and embedder.embed(request)
    with Hosted(home, embeddings=embedder.url, embeddings_model="small", embeddings_key="hush") as server:
        ok(server.admin.upload(document(SHOP), domain="shop", name="main"))
        assert status(server.admin)["meaning"] == "indexing"
        assert (paths(server.admin, "refund"), paths(server.admin, "repay")) == (["/refunds"], [])
        release.set()
        assert paths(ready(server), "repay") == ["/refunds"]
        assert status(server.admin) == {"meaning": "ready", "encoded": 4, "total": 4}
    request = embedder.received[0]
    assert (request.target, request.headers["Authorization"]) == ("/embeddings", "Bearer hush")
    assert json.loads(request.body)["model"] == "small"


def test_no_text_is_encoded_again_after_a_re_upload_a_restart_or_on_a_new_replica(tmp_path, database_url, embedder):
    settings = {"embeddings": embedder.url, "database_url": database_url, "secret_key": "k" * 43 + "="}
    with Hosted(tmp_path / "one", **settings) as server:
        ready(server)
        once = embedder.count("efund")
        ready(server, SHOP | {"GET /orders": {"summary": "List orders"}})
        ready(server, domain="copy")
    for home in ("one", "two") if database_url else ("one",):
        with Hosted(tmp_path / home, **settings) as server:
            eventually(lambda server=server: status(server.admin)["meaning"] == "ready")
            assert paths(server.admin, "repay") == ["/refunds", "/refunds"]
    assert 0 < once == embedder.count("efund")


def test_hidden_endpoints_change_nothing_that_a_key_gets(home, embedder):
    hidden = {f"POST /repay{number}": {"summary": f"Repay a buyer's parcel {number}"} for number in range(80)}
    with Hosted(home, embeddings=embedder.url) as server:
        agent = ready(server).holder(scope("apis/shop/**"))

        def seen():
            queries = ("repay the buyer", "parcel", "violin lessons")
            return status(agent), [agent.catalog("search", query=query) for query in queries]

        before = seen()
        ready(server, hidden, "secret")
        assert seen() == before
        assert set(paths(agent, "repay the buyer")) == {"/refunds", "/customers/{id}"}


def test_filters_and_syntax_hold_for_hits_by_meaning(home, embedder):
    with Hosted(home, embeddings=embedder.url) as server:
        admin = ready(server)
        assert paths(admin, "repay the buyer", effect="destructive") == ["/customers/{id}"]
        assert paths(admin, "repay the buyer -customer") == paths(admin, "repay the buyer method:post") == ["/refunds"]
        assert paths(admin, "+repay") == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer({"error": "hush"}, 401), "answered 401"),
        (Answer({"data": []}), "not a list of embeddings"),
        (Answer(b"<html>"), "not a list of embeddings"),
    ],
)
def test_when_the_model_fails_words_answer_and_info_says_why(home, embedder, answer, cause):
    with Hosted(home, embeddings=embedder.url) as server:
        admin = ready(server)
        embedder.answer = answer
        assert paths(admin, "refund") == ["/refunds"]
        found = status(admin)
        assert (found["meaning"], found["reason"]) == ("off", "model_unavailable")
        assert cause in found["message"] and "hush" not in found["message"]


def test_meaning_comes_back_by_itself(home, embedder, monkeypatch):
    monkeypatch.setattr("app.catalog.meaning.FIRST_RETRY_SECONDS", 0.1)
    embedder.answer = Answer({}, 503)
    with Hosted(home, embeddings=embedder.url) as server:
        ok(server.admin.upload(document(SHOP), domain="shop", name="main"))
        eventually(lambda: status(server.admin)["meaning"] == "off")
        embedder.answer = embedder.embed
        assert paths(ready(server), "parcel") == ["/shipments"]


def test_with_no_network_the_start_and_info_say_how_to_supply_a_model(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    with Server(home, embeddings=None) as server:
        ok(server.admin.upload(document(SHOP), domain="shop"))
        assert paths(server.admin, "refund") == ["/refunds"]
        message = eventually(lambda: status(server.admin).get("reason") and status(server.admin)["message"], 90)
        assert "could not be downloaded" in message and "SPECBRIDGE_EMBEDDINGS" in message
        assert message in server.log


def test_a_folder_without_a_model_is_named(home, tmp_path):
    with Hosted(home, embeddings=tmp_path) as server:
        eventually(lambda: status(server.admin)["meaning"] == "off")
        assert f"{tmp_path} does not hold both tokenizer.json" in status(server.admin)["message"]


def test_the_default_model_finds_endpoints_that_share_no_word_with_the_request(home):
    with Hosted(home, embeddings=model_folder()) as server:
        admin = ready(server)
        assert paths(admin, "give the money back")[0] == "/refunds"
        assert paths(admin, "where is my package")[0] == "/shipments"
        assert "weak" not in admin.catalog("search", query="give the money back")
        assert admin.catalog("search", query="boil an egg")["weak"] is True


def test_a_bert_model_run_from_its_weights_agrees_with_its_onnx_export():
    import numpy as np

    from app.search.local_model import SAFETENSORS, Files, encode, in_folder

    weights = Files(model_folder("sentence-transformers/all-MiniLM-L6-v2", SAFETENSORS), SAFETENSORS, "")
    texts = [["Create a refund"], ["List the shipments of one customer"]]
    ours, theirs = (
        np.array([np.frombuffer(vector, np.int8) for vector in encode(files, texts)], float)
        for files in (weights, in_folder(model_folder()))
    )
    cosines = ours @ theirs.T / np.outer(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1))
    assert cosines.diagonal().min() > 0.98 and cosines[0, 1] < 0.6


def test_several_phrasings_give_one_list_and_a_brief_hit_has_six_fields(admin, upload, domain):
    upload(SHOP)
    hits = admin.catalog("search", queries=["repay", "refund", "coupons"], spec=domain, brief=True)["endpoints"]
    assert {hit["path"]: hit["effect"] for hit in hits} == {"/refunds": "write", "/coupons": "read"}
    assert set(hits[0]) == {"id", "toolPath", "method", "path", "summary", "effect"}
    assert "queries" in refused(admin.call("/catalog/search", queries=["a"] * 6), 400, "invalid_argument")
    assert "queries" in refused(admin.call("/catalog/search"), 400, "invalid_argument")


def test_a_mistyped_spec_names_the_nearest_that_the_key_can_see(admin, upload, domain):
    upload(SHOP)
    found = admin.holder(scope(f"apis/{domain}/**")).catalog("search", query="refund", spec=f"{domain}x")
    assert (found["weak"], found["nearest"]["specs"]) == (True, [domain]) and f"`{domain}`" in found["hint"]
    assert admin.holder().catalog("search", query="refund", spec=f"{domain}x")["nearest"]["specs"] == []


def test_an_endpoints_own_summary_finds_it_first_whatever_it_means_as_syntax(admin, upload, domain):
    summaries = ["Search labels by a label", "Get a label", "Get a label -all", "method:post label", "Get a label*"]
    upload({f"GET /labels/{number}": {"summary": summary} for number, summary in enumerate(summaries)})
    firsts = [admin.catalog("search", query=summary, spec=domain)["endpoints"][0]["summary"] for summary in summaries]
    assert firsts == summaries


def test_my_does_not_make_a_good_hit_weak(admin, upload, domain):
    upload(SHOP)
    assert "weak" not in admin.catalog("search", query="list my coupons", spec=domain)

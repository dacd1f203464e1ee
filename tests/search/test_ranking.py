import pytest

from app.core.rules import Rule, Rules
from benchmarks.harness.memory_catalog import MemoryCatalog, document, found
from tests.search.rules import rule

TRACKER = {
    "GET /tickets": {"summary": "List tickets", "tags": ["tickets"]},
    "POST /tickets": "Create a ticket",
    "GET /tickets/{id}": "Get a ticket",
    "PATCH /tickets/{id}": "Update a ticket",
    "DELETE /tickets/{id}": "Delete a ticket",
    "GET /tickets/{id}/history": "Get the history of changes",
    "POST /tickets/{id}/notes": "Create a ticket note",
    "GET /user/tickets": "List tickets for the authenticated user",
    "GET /boards": {"summary": "List boards", "deprecated": True},
    "GET /v2/boards": "List boards",
    "POST /invoices/{id}/send": "Send an invoice",
}
CROWD = {f"GET /herd/{number}/goats{number % 7}": f"Count goats {'again ' * (number % 3)}" for number in range(300)}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    catalog = MemoryCatalog()
    catalog.put(document(TRACKER))
    catalog.put(document(CROWD), "farm")
    return catalog.index(tmp_path_factory.mktemp("index"))


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("create a ticket", "POST /tickets"),
        ("I'd like to add a ticket", "POST /tickets"),
        ("add a note to a ticket", "POST /tickets/{id}/notes"),
        ("edit a ticket", "PATCH /tickets/{id}"),
        ("erase ticket 12", "DELETE /tickets/{id}"),
        ("list all tickets", "GET /tickets"),
        ("list my tickets", "GET /user/tickets"),
        ("list boards", "GET /v2/boards"),
    ],
)
def test_the_plain_reading_comes_first(index, query, first):
    assert found(index, query)[0] == first


def test_each_clause_of_a_request_gets_a_hit(index):
    hits = found(index, "Count the goats of the herd again, delete the ticket and send an invoice.", limit=50)
    assert {"DELETE /tickets/{id}", "POST /invoices/{id}/send"} <= set(hits[:5])
    assert any("goats" in hit for hit in hits[:5])


def test_a_supplier_follows_the_hit_that_it_serves(index):
    assert found(index, "history") == ["GET /tickets/{id}/history", "GET /tickets"]


def test_suppliers_keep_to_rules_and_filters(index):
    assert found(index, "history -list") == ["GET /tickets/{id}/history", "POST /tickets"]
    assert found(index, "history path:/tickets/*") == ["GET /tickets/{id}/history"]
    hiding = Rules((Rule(),), (rule(tag="tickets"),))
    assert found(index, "history", hiding, method="GET") == ["GET /tickets/{id}/history"]


def test_a_narrow_key_gets_a_full_page(index):
    assert len(found(index, "count goats tickets", Rules((rule("shop"),)), limit=8)) == 8


@pytest.mark.parametrize("query", ["goats", "count goats, list tickets", "goa*", "method:GET"])
def test_pages_join_up(index, query):
    paged = [hit for offset in range(0, 400, 40) for hit in found(index, query, limit=40, offset=offset)]
    assert paged == found(index, query, limit=400)
    assert len(set(paged)) == len(paged) >= len(CROWD)


QUERIES = ["goats", "count tickets again", "list", "create a ticket note", "*"]


def test_order_does_not_depend_on_history(index, tmp_path):
    catalog = MemoryCatalog()
    catalog.put(document(dict(reversed(CROWD.items()))), "farm")
    catalog.put(document({f"GET /t{number}": "List ticket notes" for number in range(200)}))
    worn = catalog.index(tmp_path)
    catalog.put(document(TRACKER))
    worn.catch_up(catalog.sequence)
    assert [found(worn, query, limit=10) for query in QUERIES] == [found(index, query, limit=10) for query in QUERIES]


def test_order_does_not_depend_on_what_is_hidden(index, tmp_path):
    catalog = MemoryCatalog()
    catalog.put(document(TRACKER))
    alone, rules = catalog.index(tmp_path), Rules((rule("shop"),))
    assert [found(index, query, rules) for query in QUERIES] == [found(alone, query) for query in QUERIES]

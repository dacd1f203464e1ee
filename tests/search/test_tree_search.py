import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import BridgeError
from app.core.rules import Rules
from app.search.tree_search import TreeQuery, TreeSearching
from benchmarks.harness.memory_catalog import EVERYTHING, MemoryCatalog, document
from tests.search.rules import rule
from tests.seeded import seeded

OPERATIONS = {
    "DELETE /orders/{id}": {"operationId": "cancel", "summary": "Cancel an order.", "tags": ["orders"]},
    "GET /orders": {"operationId": "list", "summary": "List (open) orders.", "tags": ["orders"]},
    "POST /refunds": {"operationId": "refund", "summary": "Pay back a cancelled Order.", "tags": ["money"]},
    "GET /weather": {"operationId": "sky", "summary": "天气预报", "description": "雨" * 600, "tags": ["misc"]},
}
FEEDBACK = {"apis/shop/main/money": "amounts are in cents"}


@pytest.fixture(scope="module")
def catalog():
    catalog = MemoryCatalog()
    catalog.put(document(OPERATIONS))
    return catalog


@pytest.fixture(scope="module")
def index(catalog, tmp_path_factory):
    return catalog.index(tmp_path_factory.mktemp("index"))


def page(index, query, rules=EVERYTHING, **opts):
    request = msgspec.convert({"query": query, "opts": opts}, TreeQuery)
    searching = TreeSearching(index.snapshot(), request, rules)
    return msgspec.to_builtins(searching.page(searching.leaders(FEEDBACK)))


def names(found):
    return [item["tool"]["name"] for item in found["items"]]


def pages(index, query, **opts):
    found = [page(index, query, **opts)]
    while "cursor" in found[-1]:
        found.append(page(index, query, **opts, cursor=found[-1]["cursor"]))
    return found


def test_a_page_has_exactly_the_protocols_fields(index):
    assert page(index, "CANCEL zebra cancel yak", effects=["destructive"]) == {
        "items": [
            {
                "path": "apis/shop/main/orders",
                "relevance": {
                    "coverage": 1 / 3,
                    "matchedTermCount": 1,
                    "totalTermCount": 3,
                    "rankingVersion": "keyword-v2",
                },
                "tool": {"name": "cancel", "description": "Cancel an order.", "effect": "destructive", "confirm": True},
            }
        ]
    }
    assert page(index, "zebra") == {"items": []}


@pytest.mark.parametrize(
    ("query", "opts", "expected"),
    [
        ("cancel order", {}, [["cancel", "refund"], ["list"]]),
        ("cancel order", {"limit": 1}, [["cancel"], ["refund"], ["list"]]),
        ("cancel order", {"matching": "all"}, [["cancel", "refund"]]),
        ("cancel order zebra", {"minCoverage": 0.5}, [["cancel", "refund"]]),
        ("order", {}, [["cancel", "list", "refund"]]),
        ("order", {"effects": ["read", "write"]}, [["list", "refund"]]),
        ("order", {"effects": ["unknown"]}, [[]]),
        ("order", {"pathPrefix": "/apis/shop/main/money/"}, [["refund"]]),
        ("order", {"pathPrefix": "apis/sho"}, [[]]),
        ("order", {"pathPrefix": "system"}, [[]]),
        ("cents", {}, [["refund"]]),
        ("气预", {}, [["sky"]]),
    ],
)
def test_bands_and_options(index, query, opts, expected):
    assert [names(each) for each in pages(index, query, **opts)] == expected


def test_a_description_is_cut_between_characters(index):
    [item] = page(index, "sky")["items"]
    assert 1021 < len(item["tool"]["description"].encode()) <= 1024


TEXT = "cancel an order. list (open) orders. apis/shop/main/money cents 天气预报"
PARTS = st.builds(lambda at, length: TEXT[at : at + length], st.integers(0, len(TEXT) - 1), st.integers(1, 12))


@seeded
@given(st.lists(PARTS, min_size=1, max_size=4).map(" ".join).filter(str.strip))
def test_counts_are_those_of_a_plain_substring_search(catalog, index, query):
    [entries] = catalog.collections.values()
    expected = {}
    for entry in entries:
        node, _, name = entry.hit.tool_path[1:].rpartition("/")
        text = f"{node} {name} {entry.hit.summary} {FEEDBACK.get(node, '')}".lower()
        if count := sum(term in text for term in set(query.split())):
            expected[name] = count
    items = [item for each in pages(index, query) for item in each["items"]]
    assert {item["tool"]["name"]: item["relevance"]["matchedTermCount"] for item in items} == expected


def test_equals_come_in_order_of_path_and_name(tmp_path):
    catalog = MemoryCatalog()
    for domain in ("b", "a-z", "c", "a"):
        catalog.put(document({f"GET /t{n % 3}/n{n}": "Same" for n in range(60)}), domain)
    items = [item for each in pages(catalog.index(tmp_path), "same", limit=70) for item in each["items"]]
    order = [(item["path"], item["tool"]["name"]) for item in items]
    assert order == sorted(set(order))
    assert len(order) == 240


def test_hidden_tools_make_no_band(index):
    assert page(index, "cancel order", Rules((rule(tool="list"),))).keys() == {"items"}
    assert names(page(index, "cancel order", Rules((rule(tool="list"),)))) == ["list"]


def test_a_cursor_serves_only_its_own_search(tmp_path):
    catalog = MemoryCatalog()
    catalog.put(document(OPERATIONS))
    index, replica = catalog.index(tmp_path / "a"), catalog.index(tmp_path / "b")
    cursor = page(index, "order", limit=1)["cursor"]
    assert names(page(replica, "order", cursor=cursor)) == ["list", "refund"]
    catalog.put(document(OPERATIONS), "other")
    replica.catch_up(catalog.sequence)
    for misuse in (
        lambda: page(index, "cancel", cursor=cursor),
        lambda: page(index, "order", cursor=cursor, effects=["read"]),
        lambda: page(index, "order", Rules((rule("shop"),)), cursor=cursor),
        lambda: page(index, "order", cursor="nonsense"),
        lambda: page(replica, "order", cursor=cursor),
    ):
        with pytest.raises(BridgeError, match="cursor"):
            misuse()


@pytest.mark.parametrize(
    ("query", "opts", "cause"),
    [(" ", {}, "blank"), ("a", {"mode": "semantic"}, "keyword"), (" ".join(map(str, range(65))), {}, "limit is 64")],
)
def test_what_cannot_be_searched_is_refused(index, query, opts, cause):
    with pytest.raises(BridgeError, match=cause):
        page(index, query, **opts)


@pytest.mark.parametrize("opts", [{"score": 1}, {"limit": 0}, {"minCoverage": 0}, {"effects": []}, {"detail": "all"}])
def test_bad_options_do_not_decode(index, opts):
    with pytest.raises(msgspec.ValidationError):
        page(index, "order", **opts)

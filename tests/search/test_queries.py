import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.rules import Rule, Rules
from benchmarks.harness.memory_catalog import MemoryCatalog, digest, document, found
from tests.search.rules import rule
from tests.seeded import examples

SHOP = {
    "GET /pets": {"summary": "List pets", "tags": ["Pets"], "parameters": [{"name": "furColour", "in": "query"}]},
    "POST /pets": {"summary": "Create a pet", "tags": ["Pets"], "operationId": "registerAnimal"},
    "DELETE /pets/{id}": {"summary": "Delete a pet", "tags": ["Pets", "User Admin"], "operationId": "dropPet"},
    "GET /orders": {"summary": "List open orders", "tags": ["Orders"], "description": "Shipped from the warehouse."},
    "POST /orders": {"summary": "Orders that open an account", "tags": ["Orders"]},
    "POST /mail": {"summary": "Send an e-mail about a github repository", "tags": ["Mail"]},
}
WORLD = {
    "GET /zh": "查询城市天气预报",
    "GET /ja": "ユーザーの猫を検索する",
    "GET /ko": "주문을 조회합니다",
    "GET /fr": "Réserver un café",
}
PETS = {"GET /pets", "POST /pets", "DELETE /pets/{id}"}
ORDERS = {"GET /orders", "POST /orders"}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    catalog = MemoryCatalog()
    catalog.put(document(SHOP, "Corner Store"))
    catalog.put(document(WORLD, "Atlas"), "world")
    return catalog.index(tmp_path_factory.mktemp("index"))


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("creating pets", "POST /pets"),
        ("remove my pet", "DELETE /pets/{id}"),
        ("warehouses", "GET /orders"),
        ("animal", "POST /pets"),
        ("registerAnimal", "POST /pets"),
        ("registeranimal", "POST /pets"),
        ("drop_pet", "DELETE /pets/{id}"),
        ("colour", "GET /pets"),
        ("admin", "DELETE /pets/{id}"),
        ("/pets/{id}", "DELETE /pets/{id}"),
        ("email", "POST /mail"),
        ("GitHub", "POST /mail"),
        ("天气", "GET /zh"),
        ("我想知道明天的天气怎么样？", "GET /zh"),
        ("猫を探す", "GET /ja"),
        ("ﾕｰｻﾞｰ", "GET /ja"),
        ("주문 조회", "GET /ko"),
        ("CAFE", "GET /fr"),
        ("réserver", "GET /fr"),
    ],
)
def test_words_find_the_endpoint(index, query, first):
    assert found(index, query)[0] == first


@pytest.mark.parametrize(
    "query",
    [
        "what's in the warehouse?",
        "note: warehouse",
        "method: the warehouse",
        "warehouse at https://example.com/a?b=c*d",
        "stock - warehouse -- now",
        'the "warehouse',
        "warehouse (north",
        "warehouse -5 +1 --force",
        "non-warehouse",
        "warehouse AND NOT [a TO b] ^2 \\",
        "warehouse \ud800 \x00",
    ],
)
def test_punctuation_is_text(index, query):
    assert found(index, query)[0] == "GET /orders"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("warehouse animal", {"GET /orders", "POST /pets"}),
        ("+orders list", ORDERS),
        ("+orders +list", {"GET /orders"}),
        ("+GitHub", {"POST /mail"}),
        ("orders -warehouse", {"POST /orders"}),
        ('orders -"open orders"', {"POST /orders"}),
        ("-pets -orders -atlas", {"POST /mail"}),
        ('"open orders"', {"GET /orders"}),
        ('"天气预报"', {"GET /zh"}),
        ('"orders list"', set()),
        ("warehuose~", {"GET /orders"}),
        ("wurehause~2", {"GET /orders"}),
        ("repository*", {"POST /mail"}),
        ("*house", {"GET /orders"}),
        ("w?rehouse", {"GET /orders"}),
        ("*", {*SHOP, *WORLD}),
        ("method:delete", {"DELETE /pets/{id}"}),
        ("method:POST orders", {"POST /orders"}),
        ("method:POST method:DELETE tag:pets", {"POST /pets", "DELETE /pets/{id}"}),
        ("+method:GET +tag:orders", {"GET /orders"}),
        ("tag:pets -method:GET", {"POST /pets", "DELETE /pets/{id}"}),
        ('tag:"user admin"', {"DELETE /pets/{id}"}),
        ("tag:user", set()),
        ("spec_domain:world", set(WORLD)),
        ("summary:warehouse", set()),
        ("summary:listing", {"GET /pets", "GET /orders"}),
        ("summary:acc*", {"POST /orders"}),
        ("collection_title:corner", set(SHOP)),
        ("path:/pets", {"GET /pets", "POST /pets"}),
        ("path:/pets/{id}", {"DELETE /pets/{id}"}),
        ("path:/pets*", PETS),
        ("zebra", set()),
        ("?!", set()),
        ("", set()),
    ],
)
def test_query_syntax(index, query, expected):
    assert set(found(index, query)) == expected


@pytest.mark.parametrize(
    ("narrow", "expected"),
    [
        ({"spec": "world"}, set(WORLD)),
        ({"spec": digest("world")}, set(WORLD)),
        ({"tag": "User Admin"}, {"DELETE /pets/{id}"}),
        ({"tag": "orders", "method": "post"}, {"POST /orders"}),
        ({"effect": "destructive"}, {"DELETE /pets/{id}"}),
        ({"spec": "absent"}, set()),
    ],
)
def test_narrowing(index, narrow, expected):
    assert set(found(index, "*", **narrow)) == expected


@pytest.mark.parametrize(
    ("allow", "deny", "expected"),
    [
        ([], [], set()),
        ([Rule()], [Rule()], set()),
        ([rule("shop", "main", "orders")], [], ORDERS),
        ([rule(tag="orders"), rule(tool="drop_pet")], [], {*ORDERS, "DELETE /pets/{id}"}),
        ([rule(tag="user-admin")], [], set()),
        ([rule("shop", effects=frozenset({"read"}))], [], {"GET /pets", "GET /orders"}),
        ([rule("shop", effects=frozenset())], [], set()),
        ([rule(tag="pets")], [rule(tag="user-admin")], {"GET /pets", "POST /pets"}),
        ([rule(tag="pets")], [rule(effects=frozenset({"write", "destructive"}))], {"GET /pets"}),
    ],
)
@pytest.mark.parametrize("query", ["*", "pets orders", "pet* order*"])
def test_rules_hide_endpoints(index, query, allow, deny, expected):
    assert set(found(index, query, Rules(tuple(allow), tuple(deny)))) == expected


def test_a_deny_matches_the_name_before_renaming(tmp_path):
    catalog = MemoryCatalog()
    [entry] = catalog.put(document({"GET /pets": {"operationId": "listPets", "tags": ["pets"]}}))
    entry.hit.tool_path = "/apis/shop/main/pets/menagerie"
    index = catalog.index(tmp_path)
    assert found(index, "menagerie") == ["GET /pets"]
    assert found(index, "pets", Rules((Rule(),), (rule(tool="list_pets"),))) == []
    assert found(index, "pets", Rules((rule(tool="list_pets"),))) == []


@pytest.mark.parametrize("query", ["warehouse " * 100_000, "warehouse " + "*a*b?c* " * 200, "warehouse " + "*a" * 900])
def test_huge_queries_are_answered(index, query):
    assert "GET /orders" in found(index, query)


PIECES = [*'+-"*?~:/\\()[]{}.,2 ', "method:", "path:", "summary:", "tag:", "pets", "a", "天", "の", "İ", "ß", "½", "́"]


@examples(400)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_query_is_answered_within_the_rules(index, query):
    assert set(found(index, query, Rules((rule(tag="pets"),)))) <= PETS

import pytest

from ingest.common.names import collection_slug, slug, tool_name, unique
from ingest.derive import ids
from tests.ingest.builders import openapi, operation, read, rows


def test_ids_are_those_of_swag2mcp():
    spec = ids.spec_id("meteo")
    collection = ids.collection_id(spec, "specs/Forecast API.yaml")
    assert spec == "1599f9e2c821a4306ba8cd7337f5834d"
    assert collection == "7d8d14106c7438af2fa6627bd32f81d2"
    assert ids.tag_id(spec, collection, "Weather,Public Data") == "029ece9ee06c37ea51ccc324f425a3cc"
    forecast = ids.endpoint_id(spec, collection, "GET", "/v1/forecast/{cityId}", "getForecast")
    assert forecast == "f0786e6a85eb3cf6946c618b87a1d5c1"
    assert ids.endpoint_id(spec, collection, "POST", "/v1/alerts") == "0540619032c79a8cdc1b79bf86a1e0e0"


def test_ids_lower_one_letter_at_a_time():
    assert ids.spec_id("İZ ΟΔΟΣ") == ids.spec_id("iz_οδοσ")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Public Data", "public-data"),
        ("~help", "help"),
        ("..", "unnamed"),
        ("a/*/b", "a-b"),
        ("音声 合成", "音声-合成"),
        ("किताब", "किताब"),
        ("☁️ Cloud", "cloud"),
        ("x" * 500, "x" * 100),
    ],
)
def test_slugs_are_safe_and_readable(text, expected):
    assert slug(text) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("specs/Forecast API.yaml", "forecast-api"), ("shop.postman_collection.json", "shop"), ("v1.2", "v1-2")],
)
def test_a_collection_is_named_after_its_file(name, expected):
    assert collection_slug(name) == expected


@pytest.mark.parametrize(
    ("operation_id", "expected"),
    [
        ("getPetById", "get_pet_by_id"),
        ("repos/list-for-org", "repos_list_for_org"),
        ("getHTTPStatus", "get_http_status"),
        ("listURLs", "list_urls"),
        ("", "get_v1_trees_tree_id"),
        ("--", "get_v1_trees_tree_id"),
    ],
)
def test_tool_names(operation_id, expected):
    assert tool_name(operation_id, "GET", "/v1/trees/{treeId}") == expected


@pytest.mark.parametrize(
    ("path", "operation_id", "expected"),
    [
        ("/tickets/{ticket_id}", "delete_ticket_tickets__ticket_id__delete", "delete_ticket"),
        ("/", "wipe__delete", "wipe"),
        ("/tickets", "removeAllUsingDELETE_2", "remove_all"),
        ("/tickets", "TicketsController_remove", "tickets_remove"),
        ("/colors", "calendar.colors.delete", "calendar_colors_delete"),
        ("/tickets", "_tickets_delete", "tickets_delete"),
        ("/pods", "deleteReplicationController_v1", "delete_replication_controller_v1"),
    ],
)
def test_what_a_generator_added_to_a_name_is_dropped(path, operation_id, expected):
    [endpoint] = rows(openapi({path: {"delete": operation(operationId=operation_id)}})).endpoints
    assert endpoint.tool_name == expected


def test_names_stay_long_where_only_that_tells_them_apart():
    tags = {"a": "one", "b": "one", "c": "two"}
    paths = {f"/{name}": {"get": operation(operationId=f"read_{name}_get", tags=[tag])} for name, tag in tags.items()}
    assert [each.tool_name for each in rows(openapi(paths)).endpoints] == ["read_a_get", "read_b_get", "read"]


def getting(*paths):
    return openapi({path: {"get": operation()} for path in paths})


@pytest.mark.parametrize(
    ("paths", "tags"),
    [
        (["/v1/refunds", "/v1/charges/{id}"], ["refunds", "charges"]),
        (["/shop/api/v2/{tenant}/carts", "/shop/api/v2/users.json"], ["carts", "users"]),
        (["/pets", "/pets/{id}/photos"], ["pets", "pets"]),
        (["/files/{name}/meta"], ["files"]),
        (["/", "/2010-04-01/calls"], ["default", "calls"]),
    ],
)
def test_a_document_without_tags_gets_them_from_its_paths(paths, tags):
    assert [each.tags for each in read(getting(*paths)).operations] == [[tag] for tag in tags]


def test_tags_with_one_id_merge_and_the_untagged_go_to_default():
    tagged = {"get": operation(tags=["User Admin", "user/admin", "user-admin"]), "put": operation()}
    result = rows(openapi({"/a": tagged}))
    assert {tag.title: tag.slug for tag in result.tags} == {
        "User Admin": "user-admin",
        "user-admin": "user-admin-2",
        "default": "default",
    }
    assert [len(endpoint.tag_ids) for endpoint in result.endpoints] == [2, 1]


def test_identity_ignores_placeholder_names():
    assert rows(getting("/a/{x}")).endpoints[0].identity == rows(getting("/a/{y}")).endpoints[0].identity


def test_operations_that_collide_stay_apart_in_any_order():
    paths = ["/a/b", "/a_b", "/A/B", "/t/{x}", "/t/{y}", "/t/{x}#one", "/t/{x}?two"]
    forward, backward = rows(getting(*paths)).endpoints, rows(getting(*reversed(paths))).endpoints
    assert len({each.id for each in forward}) == len({each.identity for each in forward}) == len(paths)
    assert {each.path: each.identity for each in forward} == {each.path: each.identity for each in backward}
    spec = ids.spec_id("trees")
    assert forward[0].id == ids.endpoint_id(spec, ids.collection_id(spec, "trees.json"), "GET", "/a/b")


@pytest.mark.parametrize(
    ("fields", "summary"),
    [
        ({"summary": "Two\nlines"}, "Two lines"),
        ({"description": "\n<p>Lists trees.</p>\nMore."}, "Lists trees."),
        ({"summary": None}, "GET /a"),
        ({"summary": "x" * 300}, "x" * 159 + "…"),
    ],
)
def test_a_summary_is_one_short_line(fields, summary):
    assert rows(openapi({"/a": {"get": operation(**fields)}})).endpoints[0].summary == summary


def test_a_repeated_name_is_numbered_without_trying_every_number():
    class Taken(set):
        lookups = 0

        def __contains__(self, name):
            self.lookups += 1
            return super().__contains__(name)

    taken = Taken()
    for _ in range(2000):
        taken.add(unique("oak", taken))
    assert taken == {"oak", *(f"oak-{number}" for number in range(2, 2001))}
    assert taken.lookups < 2000 * 40

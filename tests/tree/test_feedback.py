import pytest

from tests.support.server import ok, refused, scope


@pytest.fixture
def board(pets):
    return f"{pets.tools['GET /pets']}/~feedback"


@pytest.fixture
def voters(admin, pets):
    return [admin.holder(scope(f"{pets.path}/**"), owner=f"agent:{number}") for number in range(3)]


def test_the_best_entries_reach_help_and_inspect_as_others_words(admin, pets, board, voters):
    older = ok(voters[0].call(board, title="Use limit", detail="The default is huge."))
    newer = ok(voters[1].call(board, title="Slow", detail="Takes a while."))
    assert [entry["id"] for entry in ok(admin.get(board))["items"]] == [newer["id"], older["id"]]
    for _ in range(2):
        voted = ok(voters[2].call(f"{board}/{older['id']}", vote="up"))
    assert voted == {"id": older["id"], "title": "Use limit", "by": "agent:0", "at": older["at"]} | {
        "up": 1,
        "down": 0,
        "score": 1,
    }
    assert ok(admin.get(f"{board}/{older['id']}"))["detail"] == "The default is huge."

    tips = [{"id": older["id"], "title": "Use limit", "score": 1}, {"id": newer["id"], "title": "Slow", "score": 0}]
    assert ok(admin.get(f"{pets.tools['GET /pets']}/~help"))["feedback"] == tips
    inspected = admin.catalog("inspect", endpointId=pets.ids["GET /pets"])["feedback"]
    assert inspected["entries"] == tips and "Other callers' words" in inspected["caution"]
    assert "feedback" not in ok(admin.get(f"/{pets.path}/pets/~help"))


def test_three_votes_down_hide_an_entry(admin, board, voters):
    entry = ok(admin.call(board, title="Wrong", detail="x"))["id"]
    for voter in voters:
        ok(voter.call(f"{board}/{entry}", vote="down"))
    assert [len(ok(admin.get(board + query))["items"]) for query in ("", "?hidden=1")] == [0, 1]
    assert ok(voters[0].call(f"{board}/{entry}", vote="clear"))["score"] == -2


def test_only_an_admin_deletes(admin, board, voters):
    entry = ok(voters[0].call(board, title="Mine", detail="x"))["id"]
    refused(voters[0].delete(f"{board}/{entry}"), 404, "not_found")
    assert ok(admin.delete(f"{board}/{entry}")) == {"ok": True}
    refused(admin.get(f"{board}/{entry}"), 404, "not_found")


def test_entries_are_bounded(admin, board):
    for wrong in ({"title": "x" * 81}, {"detail": "x" * 501}, {"title": " "}, {"title": "a\0"}):
        refused(admin.call(board, {"title": "a", "detail": "b"} | wrong), 400, "invalid_argument")
    assert [admin.call(board, title="a", detail="b").status_code for _ in range(11)] == [200] * 10 + [429]


def test_it_outlives_a_rename_but_not_a_delete(admin, pets, board, upload):
    ok(admin.call(board, title="Kept", detail="x"))
    admin.configure(pets.domain, virtualize={"prefix": "zoo_"})
    assert len(ok(admin.get(f"/{pets.path}/pets/zoo_list_pets/~feedback"))["items"]) == 1
    ok(admin.delete(f"/admin/specs/{pets.domain}"))
    upload({"GET /other": {"operationId": "listPets", "tags": ["pets"]}})
    assert ok(admin.get(board))["items"] == []


def test_a_nodes_feedback_is_searchable(admin, pets):
    ok(admin.call(f"/{pets.path}/staff/~feedback", title="Payroll lives here", detail="x"))
    items = ok(admin.call("/~search", query="payroll", opts={"pathPrefix": pets.path}))["items"]
    assert [item["tool"]["name"] for item in items] == ["list_wages"]


def test_feedback_leaves_the_index_and_its_cursors_alone(admin, server, pets, voters):
    def search(query, **opts):
        return ok(admin.call("/~search", query=query, opts={"pathPrefix": pets.path} | opts))

    cursor = search("pets", limit=1)["cursor"]
    second, files = search("pets", cursor=cursor), sorted(server.home.glob("index/tantivy/*.store"))
    assert files
    board = f"/{pets.path}/staff/~feedback"
    entry = ok(admin.call(board, title="Payroll lives here", detail="x"))["id"]
    assert search("payroll")["items"]
    for voter in voters:
        ok(voter.call(f"{board}/{entry}", vote="down"))
    assert not search("payroll")["items"]
    assert (search("pets", cursor=cursor), sorted(server.home.glob("index/tantivy/*.store"))) == (second, files)

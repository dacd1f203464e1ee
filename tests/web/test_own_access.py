import pytest

from tests.support.server import ok, scope

EVERY_EFFECT = ["read", "write", "destructive"]


def access(holder, path=""):
    return ok(holder.get("/~access", params={"path": path}))


@pytest.mark.parametrize(
    ("scopes", "on_any", "on_shop"),
    [
        ([scope("apis/**")], [], []),
        ([scope("**", "admin")], EVERY_EFFECT, EVERY_EFFECT),
        ([scope("apis/other", "admin")], EVERY_EFFECT, []),
        ([scope("apis/*", "admin", effects=["read"])], ["read"], ["read"]),
        ([scope("apis/*", "admin"), scope("apis/shop", "admin", effect="deny")], EVERY_EFFECT, []),
        ([scope("apis/shop", "admin"), scope("**", "admin", effect="deny")], [], []),
    ],
)
def test_a_key_is_told_which_admin_routes_it_may_use(admin, scopes, on_any, on_shop):
    holder = admin.holder(*scopes)
    assert (access(holder)["admin"], access(holder, "/apis/Shop/any")["admin"]) == (on_any, on_shop)


def test_a_key_is_told_what_it_may_call_and_nothing_of_what_is_hidden(admin, pets):
    scopes = scope(f"{pets.path}/**", "read"), scope(f"{pets.path}/**", effects=["read"])
    holder = admin.holder(*scopes, scope("system/sk", "admin", effects=["read"]), owner="viewer")
    assert access(holder) == {
        "id": holder.key_id,
        "owner": "viewer",
        "admin": [],
        "tools": ["system/sk/get", "system/sk/list"],
    }
    assert access(holder, pets.tools["GET /pets"])["tools"] == [pets.tools["GET /pets"][1:]]
    assert access(holder, pets.tools["POST /pets"]) == access(holder, "apis/absent/a/b/c")

"""Who is calling is settled for every type of ASGI request, before anything else sees it."""

import asyncio

import pytest

from app.core.access import Scope
from app.core.errors import BridgeError
from app.core.principal import Principal
from app.runtime.authentication import header
from app.settings import Settings
from app.state.allowances import Allowances
from app.web.gate import Gate
from tests.support.hosted import Hosted
from tests.support.server import Client, ok, refused
from tests.support.steps import add_pets, audit


class Badges:
    """Knows a caller by a header that a proxy in front would set."""

    async def authenticate(self, scope):
        badge = header(scope, b"x-badge")
        if badge == "lost":
            raise BridgeError("permission_denied", "This badge was reported lost.", reason="lost_badge")
        scopes = [Scope(pattern="apis/*/*/pets", actions=["read", "call"])]
        return Principal(f"badge:{badge}", f"user:{badge}", scopes) if badge else None


def through_gate(kind, headers=(), **more):
    """Returns the scopes that got in, and the messages that were sent back."""
    entered, sent = [], []

    async def app(scope, receive, send):
        entered.append(scope)

    async def send(message):
        sent.append(message)

    settings = Settings(home="unused")
    gate = Gate(app, [Badges()], Allowances(settings), settings)
    asyncio.run(gate({"type": kind, "path": "/livez", "headers": list(headers), **more}, None, send))
    return entered, sent


def test_a_socket_without_a_caller_is_closed_even_on_a_public_path():
    assert through_gate("websocket") == ([], [{"type": "websocket.close", "code": 1008, "reason": "bad_key"}])
    entered, sent = through_gate("websocket", extensions={"websocket.http.response": {}})
    assert (entered, sent[0]["type"], sent[0]["status"]) == ([], "websocket.http.response.start", 401)


def test_a_type_that_asgi_does_not_define_is_refused():
    with pytest.raises(BridgeError, match="key is missing"):
        through_gate("webtransport")


@pytest.mark.parametrize("kind", ["websocket", "webtransport"])
def test_a_known_caller_enters_with_its_principal(kind):
    [scope], _ = through_gate(kind, [(b"x-badge", b"17")])
    assert scope["state"]["context"].principal.owner == "user:17"


def test_another_authenticators_principal_is_authorized_and_audited_like_a_key(home, api):
    with Hosted(home, authenticators=[Badges()]) as server, Client(server.url, "not-a-key") as visitor:
        list_pets = add_pets(server.admin, "zoo", baseUrl=api.url)
        refused(visitor.call(list_pets), 401, "permission_denied")
        visitor.headers["x-badge"] = "lost"
        assert visitor.call(list_pets).json()["reason"] == "lost_badge"
        visitor.headers["x-badge"] = "17"
        ok(visitor.call(list_pets))
        refused(visitor.call("/apis/zoo/pets/staff/list_wages"), 404, "not_found")
        refused(visitor.get("/admin/specs/zoo"), 404, "not_found")
        records = audit(server.admin, keyId="badge:17", tool=list_pets)
        assert [(record["owner"], record["outcome"]) for record in records] == [("user:17", "ok")]

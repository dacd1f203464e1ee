import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest
from mcp import Client, MCPError, StdioServerParameters

from app.state.change_feed import MAX_STALE_SECONDS
from tests.cli.shell import Shell
from tests.support.api import PETS, Answer, document
from tests.support.server import COMMAND, Server, ok, scope

PROTOCOLS = {"auto": "2026-07-28", "legacy": "2025-11-25"}


def connected(shell, *words, mode="auto"):
    arguments = [*COMMAND[1:], "mcp", *words]
    return Client(
        StdioServerParameters(command=COMMAND[0], args=arguments, env=shell.environment, cwd=shell.folder), mode=mode
    )


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def domains(client):
    return [spec["domain"] for spec in (await client.call_tool("spec_list", {})).structured_content["specs"]]


@pytest.mark.parametrize("mode", PROTOCOLS)
def test_the_relay_serves_what_the_key_may_use(shell, admin, api, pets, domain, mode):
    async def session():
        key = admin.holder(scope(f"apis/{domain}/**", effects=["read"])).key
        async with connected(shell.using(SPECBRIDGE_KEY=key), mode=mode) as client:
            assert client.protocol_version == PROTOCOLS[mode]
            assert await names(client) & {"search", "list_pets", "delete_pet"} == {"search", "list_pets"}
            assert (await client.call_tool("get_pet", {"petId": "é"})).structured_content["body"] == {"ok": True}
            with pytest.raises(MCPError, match="Unknown tool"):
                await client.call_tool("größe", {})

    asyncio.run(session())
    assert api.targets == ["/pets/%C3%A9"]


def test_a_new_keys_configuration_starts_the_relay_though_the_command_is_not_on_the_path(shell, pets, domain):
    async def session(server):
        async with Client(StdioServerParameters(**server)) as client:
            return await domains(client)

    shown = shell.using(PATH="").run("key", "create", "--spec", domain).stdout
    printed = shown.partition("runs a command):")[2].partition("Or in one line")[0]
    server = json.loads(printed)["mcpServers"]["specbridge"]
    assert Path(server["command"]).is_absolute()
    assert asyncio.run(session(server)) == [domain]


def test_the_relay_answers_every_line_before_it_ends(shell, pets):
    lines = ["not json", json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})]
    written = shell.run("mcp", "--path", pets, stdin="\n".join(lines)).stdout
    answers = {answer["id"]: answer for answer in map(json.loads, written.splitlines())}
    offered = {tool["name"] for tool in answers[1]["result"]["tools"]}
    assert answers[None]["error"]["code"] == -32700 and offered & {"list_pets", "list_wages"} == {"list_pets"}


def test_clients_that_start_at_once_each_get_their_own_documents_and_credential(alone, api):
    alone.write_api("pets.json", PETS)
    alone.write_api("shop.json", {"GET /orders": {"operationId": "listOrders"}})

    async def real(token, mode):
        words = "pets.json", "--base-url", api.url, "--secret-env", "TOKEN"
        async with connected(alone.using(TOKEN=token), *words, mode=mode) as client:
            assert (client.protocol_version, await domains(client)) == (PROTOCOLS[mode], ["pets"])
            await client.call_tool("get_pet", {"petId": mode})

    async def mocked():
        async with connected(alone, "shop.json", "--mock", "--tools", "lean") as client:
            [hit] = (await client.call_tool("search", {"query": "list"})).structured_content["endpoints"]
            assert (await client.call_tool("invoke", {"endpointId": hit["id"]})).structured_content["mock"]
            assert "list_orders" not in await names(client)

    async def together():
        await asyncio.gather(real("first-token", "auto"), real("second-token", "legacy"), mocked())

    asyncio.run(together())
    sent = {request.target: request.headers["Authorization"] for request in api.received}
    assert sent == {"/pets/auto": "Bearer first-token", "/pets/legacy": "Bearer second-token"}


def test_a_restart_skips_what_is_unchanged_and_forgets_what_is_gone(alone):
    for name in ("kept", "gone"):
        alone.write_api(f"apis/{name}.json", PETS)
    first = alone.run("mcp", "apis")
    assert first.stdout == "" and "add --base-url" in first.stderr
    (alone.folder / "apis/gone.json").unlink()
    told = alone.error("mcp", "apis", "--path", "gone")
    assert "kept.json: unchanged" in told and "nothing at --path /apis/gone" in told


def test_with_the_service_stopped_its_catalog_is_served_within_the_keys_scopes(tmp_path):
    with Server(tmp_path / "home") as server:
        for domain in ("open", "closed"):
            ok(server.admin.upload(document(PETS), domain=domain))
        key = server.admin.holder(scope("apis/open/**")).key

    async def session():
        async with connected(Shell(server.environment, tmp_path).using(SPECBRIDGE_KEY=key)) as client:
            return await domains(client)

    # The stopped service's port is anyone's now, and the test must not knock on it.
    (server.home / "address").unlink(missing_ok=True)
    assert asyncio.run(session()) == ["open"]


def test_a_url_is_served_with_its_credential_and_kept_for_when_it_cannot_be_fetched(alone, api):
    async def session():
        words = f"{api.url}/pets.json", "--secret-env", "TOKEN", "--prefix", "Token"
        async with connected(alone.using(TOKEN="s3cret"), *words) as client:
            assert not (await client.call_tool("list_pets", {})).is_error

    for download in Answer(document(PETS, servers=[{"url": "/v1"}])), Answer({}, 404):
        api.answer = lambda request, download=download: download if request.target == "/pets.json" else Answer([])
        asyncio.run(session())
    sent = [(request.target, request.headers["Authorization"]) for request in api.received]
    assert sent == [("/pets.json", None), ("/v1/pets", "Token s3cret")] * 2


def test_urls_of_one_name_are_all_served_and_can_be_mocked(alone, api):
    async def session():
        async with connected(alone, f"{api.url}/a/pets.json", f"{api.url}/b/pets.json", "--mock") as client:
            return [(await client.call_tool(name, {})).structured_content["mock"] for name in "ab"]

    api.answer = lambda request: Answer(document({"GET /it": {"operationId": request.target[1]}}))
    assert asyncio.run(session()) == [True, True]
    assert "not a file, a folder or an http(s) URL" in alone.error("mcp", "absent.json", status=2)


def test_a_request_that_fails_unexpectedly_does_not_end_the_session(alone):
    def store_sequence(value):
        with closing(sqlite3.connect(next(alone.folder.glob("home/*.db")))) as database, database:
            database.execute("UPDATE installation SET sequence = ?", [value])

    async def session():
        async with connected(alone) as client:
            store_sequence("damaged")
            await asyncio.sleep(2 * MAX_STALE_SECONDS)
            with pytest.raises(MCPError, match="Something went wrong"):
                await domains(client)
            store_sequence(1000)
            assert await domains(client) == []

    asyncio.run(session())


def test_a_call_is_stopped_answered_and_recorded_once_standard_input_has_closed(alone, api):
    ended = Event()
    api.answer = lambda request: ended.wait(30) and Answer({})
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_pets"}}
    done = alone.run("mcp", alone.write_api("pets.json", PETS), "--base-url", api.url, stdin=json.dumps(call))
    ended.set()
    assert json.loads(done.stdout)["result"]["structuredContent"]["reason"] == "cancelled"
    assert 'outcome="cancelled"' in done.stderr

"""What a script can do, and what it is told when it fails."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from app.scripts.interpreter import MODULES
from app.tools.modules import CATALOG_TOOLS
from benchmarks.harness.mcp import MODES, Mcp
from tests.support.api import Answer
from tests.support.server import eventually, ok, refused, scope
from tests.support.steps import audit

MANUAL = (Path(__file__).parents[2] / "docs" / "scripts.md").read_text()
CAUGHT = "import json\ntry:\n    await call({})\nexcept RuntimeError as e:\n    error = json.loads(str(e))\nerror"


def made(response):
    return [(each["line"], each["outcome"], each.get("status")) for each in response.json()["details"]["calls"]]


def test_a_script_reads_writes_prints_and_is_audited(admin, agent, api, pets, run):
    api.answer = lambda got: Answer([{"id": 2**70}, {"id": 2}] if got.target == "/pets?limit=2" else {"of": got.target})
    code = """import asyncio
ids = await call(LIST, {"limit": 2, "~select": "[].id"})
print("found", len(ids))
await call(CREATE, arguments={"body": {"name": "Rex ✓"}})
await asyncio.gather(*[call(GET, {"petId": str(each)}) for each in ids])"""
    assert ok(run(code)) == {"result": [{"of": f"/pets/{2**70}"}, {"of": "/pets/2"}], "output": "found 2\n", "calls": 4}
    assert json.loads(api.received[1].body) == {"name": "Rex ✓"}
    records = audit(admin, keyId=agent.key_id)
    [parent] = [record for record in records if record["tool"] == "/catalog/run"]
    assert [record.get("parentId") for record in records if record is not parent] == [parent["callId"]] * 4


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_line_endings_do_not_change_a_scripts_strings(run, ending):
    assert ok(run('text = """a\nb\\r"""\ntext'.replace("\n", ending)))["result"] == "a\nb\r"


def test_a_script_has_its_callers_rights_and_the_catalog(admin, api, domain, pets, run):
    reader = admin.holder(scope(f"apis/{domain}/**", effects=["read"]))
    found = "hits = await call('/catalog/search', {'query': 'list pets'})\nawait call(hits['endpoints'][0]['toolPath'])"
    assert ok(run(found, reader))["result"] == {"ok": True}
    for hidden in ("DELETE, {'petId': '1'}", "'/system/sk/list'", "'/apis/no\\0ne/a/b/c'", "'/apis'", "''"):
        assert ok(run(CAUGHT.format(hidden), reader))["result"]["reason"] == "absent_or_hidden"
    assert api.targets == ["/pets"]


@pytest.mark.parametrize("path", ["/catalog/run", "Catalog/RUN/"])
def test_a_script_cannot_run_another(run, path):
    assert ok(run(CAUGHT.format(f"{path!r}, {{'code': '1'}}")))["result"]["reason"] == "nested_run"


def test_an_upstreams_failure_can_be_caught_and_read(api, pets, run):
    api.answer = Answer({"error": "slow down"}, 429, {"Retry-After": "7"})
    error = ok(run(CAUGHT.format("LIST")))["result"]
    assert (error["tool"], error["code"], error["retryable"]) == (pets.tools["GET /pets"], "rate_limited", True)
    assert error["upstream"] == {"status": 429, "body": {"error": "slow down"}}
    assert error["details"]["retryAfterSeconds"] == 7


def test_a_failure_names_its_line_and_the_calls_made(pets, run):
    code = "def name(pet):\n    return pet['name']\nprint('é')\nname(await call(CREATE, {'body': {'name': 'Rex'}}))"
    response = run(code)
    assert refused(response, 400, "invalid_argument").startswith("Line 2: KeyError: name")
    call = {"line": 4, "tool": pets.tools["POST /pets"], "outcome": "ok", "status": 200}
    calls = [call | {"arguments": '{"body":{"name":"Rex"}}'}]
    assert response.json()["details"] == {"line": 2, "output": "é\n", "callCount": 1, "calls": calls}


@pytest.mark.parametrize(
    ("first", "retryable"),
    [
        ("await call(GET, {'petId': '1'})", True),
        ("await call(DELETE, {'petId': '1', '~dry_run': True})", True),
        ("await call(DELETE, {'petId': '1'})", False),
        ("await call('/catalog/invoke', {'toolPath': DELETE, 'parameters': {'petId': '1'}})", False),
    ],
)
def test_a_failure_is_retryable_only_before_any_write(api, run, first, retryable):
    api.answer = lambda got: Answer({}, 503 if got.target == "/pets" else 200)
    response = run(f"{first}\nawait call(LIST)")
    assert refused(response, 503, "unavailable").startswith("Line 2: A call failed. The upstream answered 503")
    error = response.json()
    assert (error["retryable"], error["reason"], error["upstream"]["status"]) == (retryable, "script_failed", 503)
    assert error["details"]["cause"]["reason"] == "upstream_refused"


def test_a_scripts_calls_count_against_the_rate_limit(admin, api, domain, run):
    limited = admin.holder(scope(f"apis/{domain}/**"), rateLimit="2/hour")
    response = run("await call(LIST)\nawait call(LIST)\nawait call(DELETE, {'petId': '1'})", limited)
    assert refused(response, 429, "rate_limited").startswith("Line 3")
    assert (response.json()["retryable"], len(api.received)) == (True, 2)


def test_a_long_list_of_calls_keeps_every_write(run):
    details = run("await call(DELETE, {'petId': '1'})\nfor _ in range(30): await call(LIST)\n1/0").json()["details"]
    assert (details["callCount"], [each["line"] for each in details["calls"]]) == (31, [1] + [2] * 20)


def test_a_failing_script_lets_its_writes_finish_and_stops_its_reads(api, run, release):
    code = """import asyncio
await asyncio.gather(
    call(DELETE, {'petId': 'slow'}),
    call(GET, {'petId': 'slow'}),
    call(GET, {'petId': 'absent'}))"""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, code)
        eventually(lambda: len(api.received) == 3)
        with pytest.raises(TimeoutError):
            running.result(0.5)
        release.set()
        assert made(running.result()) == [(3, "ok", 200), (4, "cancelled", None), (5, "not_found", 404)]


def test_mistakes_are_explained(api, run):
    mistakes = {
        "x = 1\nx +": "Line 2: SyntaxError",
        "\nimport requests": "Line 2: ModuleNotFoundError: No module named 'requests'. A script has asyncio,",
        "open('notes.txt')": "Line 1: PermissionError",
        "import os\nos.getenv('SPECBRIDGE_ADMIN_KEY')": "Line 2: RuntimeError",
        "fetch(1)": "Line 1: NameError",
        "call(LIST)['a']": "Line 1: TypeError: 'coroutine' object is not subscriptable. Write `await call(",
        "await call(LIST, limit=2)": "Line 1: TypeError: Write `await call(",
        "await call(LIST, [1])": "Line 1: TypeError: Write `await call(",
        "\ncall(DELETE, {'petId': '1'})\n'done'": "Line 2: This call was never awaited",
        "def f(): f()\nf()": "Line 1: RecursionError",
        "10**5000": "A number in the result has too many digits",
        "#" * 100_001: "Expected `str` of length <= 100000",
    }
    told = {code: refused(run(code), 400, "invalid_argument")[: len(start)] for code, start in mistakes.items()}
    assert (told, api.received) == (mistakes, [])


def test_arguments_get_the_checks_of_every_entrance(admin, agent, api, run):
    setup = "deep = []\nfor _ in range(3000): deep = [deep]\nwide = [1]\nfor _ in range(40): wide = [wide, wide]\n"
    faults = {
        "float('nan')": "is not a number",
        "[1e308 * 10]": "out of range",
        "deep": "SPECBRIDGE_MAX_NESTING",
        "wide": "SPECBRIDGE_MAX_ARGUMENT_BYTES",
        "'x' * 17_000_000": "SPECBRIDGE_MAX_ARGUMENT_BYTES",
        "{(1, 2): 3}": "A key in the arguments",
        "len": "which JSON cannot",
        "1, 'name': 5 * [{}]": "`body.name`",
    }
    for value, words in faults.items():
        error = ok(run(setup + CAUGHT.format(f"CREATE, {{'body': {{'name': 'Rex', 'x': {value}}}}}")))["result"]
        assert error["code"] == "invalid_argument" and words in error["message"]
    assert api.received == []
    assert len(audit(admin, keyId=agent.key_id, outcome="invalid_argument")) == len(faults)


def test_large_arguments_and_odd_replies_cross_whole(api, run):
    api.answer = Answer(b'{"huge": 1e999, "half": "\\ud800", "z": 1, "a": 2}')
    code = "reply = await call(CREATE, {'body': {'name': 'Rex', 'x': list(range(20000))}})\nlist(reply)"
    assert ok(run(code))["result"] == ["huge", "half", "z", "a"]
    assert json.loads(api.received[0].body)["x"] == list(range(20000))


def test_any_result_becomes_json(run):
    code = """import dataclasses, datetime, decimal
@dataclasses.dataclass
class Pet:
    name: str
[Pet("Rex"), {1}, (2,), b"ab", float("inf"), datetime.date(2030, 1, 2), decimal.Decimal("1.5"), KeyError("k"),
 {1: 1, None: 2, (1, 2): 3}]"""
    keys = {"1": 1, "null": 2, "[1,2]": 3}
    assert ok(run(code))["result"] == [{"name": "Rex"}, [1], [2], "YWI=", None, "2030-01-02", 1.5, "'k'", keys]
    assert ok(run("x = 1")) == {"result": None, "output": "", "calls": 0}
    assert "NameError" in run("x").text


def test_sleeps_overlap_with_calls(run, release):
    code = """import asyncio, time
async def later(seconds):
    await asyncio.sleep(seconds)
    print(seconds)
slow = asyncio.create_task(call(GET, {'petId': 'slow'}))
started = time.monotonic()
await asyncio.gather(later(0.1), later(0))
time.sleep(0.1)
time.monotonic() - started >= 0.2"""
    assert ok(run(code)) == {"result": True, "output": "0\n0.1\n", "calls": 1}


def test_a_large_result_is_stored_for_the_next_script(agent, run):
    mcp = Mcp(agent, "/~mcp?tools=code")
    first = mcp.call("run", {"code": "[{'id': n} for n in range(9000)]"}).structured_content
    assert (first["outline"]["itemCount"], first["outline"]["compressionHints"]) == (9000, [])
    [reading] = re.findall(r"await call.*\)", first["result"]["message"])
    assert ok(run(reading.replace("...", "'8999'")))["result"]["slice"]["value"] == {"id": 8999}


def test_mock_replies_and_empty_selections_are_pointed_out(admin, api, domain, run):
    [note] = ok(run("\nawait call(LIST, {'~select': 'nothing'})"))["notes"]
    assert note.startswith("Line 2: ") and "ok" in note
    admin.configure(domain, mock=True)
    ran = ok(run("[sorted(pet) for pet in await call(LIST)][0]"))
    assert (ran["result"], ran["mock"], len(api.received)) == (["id", "name"], True, 1)


@pytest.mark.parametrize("protocol", MODES)
def test_the_code_list_is_small_and_enough_for_a_job(agent, api, protocol):
    mcp = Mcp(agent, "/~mcp?tools=code", protocol)
    [page] = mcp.pages()
    tools = {tool.name: tool for tool in page.tools}
    assert list(tools) == ["search", "inspect", "run"]
    listed = page.model_dump_json(by_alias=True, exclude_none=True)
    assert len(listed.encode()) < 3000 and len(tools["run"].description.encode()) < 1000
    assert set(re.findall(r"\w+", listed + mcp.instructions())) & set(CATALOG_TOOLS) == set(tools)
    path = mcp.call("search", {"query": "remove a pet"}).structured_content["endpoints"][0]["toolPath"]
    done = mcp.call("run", {"code": f"await call({path!r}, {{'petId': '7'}})"})
    assert (done.structured_content["result"], api.targets) == ({"ok": True}, ["/pets/7"])
    failed = mcp.call("run", {"code": "\n1/0"})
    assert (failed.is_error, failed.structured_content["details"]["line"]) == (True, 2)


def test_an_endpoint_called_run_keeps_its_mcp_name(agent, api, upload):
    assert Mcp(agent).call("run", {"code": "1"}).structured_content["result"] == 1
    upload({"POST /runs": {"operationId": "run"}}, name="runs.json")
    mcp = Mcp(agent)
    assert "code" in mcp.tools()["catalog_run"].input_schema["properties"]
    assert (mcp.call("run").structured_content["body"], api.targets) == ({"ok": True}, ["/runs"])
    assert mcp.call("catalog_run", {"code": "1"}).structured_content["result"] == 1


def test_the_manuals_examples_give_what_it_says(api, pets, run):
    listed = [{"id": "1", "name": "Old Tom"}, {"id": "2", "name": "Rex"}]
    api.answer = lambda got: Answer(listed, 404 if "absent" in got.target else 200)
    examples = re.findall(r"```python\n(.*?)```\s+```json\n(.*?)```", MANUAL, re.DOTALL)
    assert len(examples) == MANUAL.count("```python") > 0
    for code, shown in examples:
        assert ok(run(code.replace("/apis/shop/main", pets.path))) == json.loads(shown)


def test_the_modules_that_are_promised_are_there(run):
    assert MODULES in " ".join(MANUAL.replace("`", "").split())
    ok(run("import " + MODULES.replace(" and", ",")))

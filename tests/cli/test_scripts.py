import asyncio

from tests.cli.test_mcp import connected, names
from tests.support.api import PETS, Answer


def test_run_prints_the_result_apart_from_the_output(shell, api, pets):
    api.answer = Answer({"id": 2**70})
    code = f"\ufeffprint('reading\\x1b[2J')\nawait call('{pets}/list_pets')"
    done = shell.run("run", shell.write("job.py", code))
    assert (done.stdout, done.stderr) == (f'{{\n  "id": {2**70}\n}}\n', "reading\\u001b[2J\n")
    assert shell.json("run", "-", stdin="print(1)\n2") == {"result": 2, "output": "1\n", "calls": 0}


def test_a_failed_run_shows_its_line_and_calls(shell, pets):
    code = f"print('begun')\nawait call('{pets}/delete_pet', {{'petId': '7'}})\n1/0"
    told = shell.error("run", "-", stdin=code)
    assert told.startswith("begun\nError: Line 3: ZeroDivisionError")
    assert told.endswith(f'It made 1 call:\n  line 2  /{pets}/delete_pet  ok  200  {{"petId":"7"}}\n')
    assert shell.json("run", "-", stdin=code, status=1)["details"]["line"] == 3
    assert "absent.py" in shell.error("run", "absent.py")


def test_documents_can_be_scripted_over_standard_input_and_output(alone):
    code = "hits = await call('/catalog/search', {'query': 'list pets'})\nawait call(hits['endpoints'][0]['toolPath'])"

    async def use():
        async with connected(alone, alone.write_api("pets.json", PETS), "--mock", "--tools", "code") as client:
            assert await names(client) == {"search", "inspect", "run"}
            return (await client.call_tool("run", {"code": code})).structured_content

    ran = asyncio.run(use())
    assert (sorted(ran["result"][0]), ran["mock"]) == (["id", "name"], True)

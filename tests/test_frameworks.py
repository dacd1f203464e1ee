"""The manual's examples for agent frameworks. These need an older MCP SDK, so they have an environment of their own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.harness.programs import missing
from tests.support.api import PETS, Answer, Api, document
from tests.support.hosted import Hosted
from tests.support.server import ok, scope

PAGE = (Path(__file__).parents[1] / "docs" / "frameworks.md").read_text()
EXAMPLES = dict(re.findall(r"^## (.*?)\n.*?```python\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))
PYTHON = Path(sys.prefix, "frameworks", "bin", "python")


def model(request):
    """Answers as OpenAI's Responses API does. It searches, runs a script on the first hit, and quotes the result."""
    given = json.loads(request.body)
    assert {tool["name"] for tool in given["tools"]} == {"search", "inspect", "run"}
    results = [json.dumps(item["output"]) for item in given["input"] if item.get("type") == "function_call_output"]

    def calling(name, **arguments):
        return {"type": "function_call", "call_id": name, "name": name, "arguments": json.dumps(arguments)}

    if not results:
        item = calling("search", query="list pets")
    elif len(results) == 1:
        path = re.search(r"/apis/[\w/]+", results[0])[0]
        item = calling("run", code=f"'pets: ' + str(len(await call({path!r})))")
    else:
        text = {"type": "output_text", "text": re.search(r"pets: \d+", results[1])[0], "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [text]}
    output = [item | {"id": f"item_{len(results)}", "status": "completed"}]
    return Answer(
        {"id": f"reply_{len(results)}", "object": "response", "created_at": 0, "model": "m", "output": output}
    )


@pytest.mark.parametrize("framework", ["OpenAI Agents SDK", "pydantic-ai", "LangChain"])
def test_the_example_finishes_a_job(framework, home, api):
    PYTHON.exists() or missing("the agent frameworks are not installed")
    api.answer = Answer([{"name": "Rex"}] * 7)
    with Hosted(home) as server, Api() as openai:
        ok(server.admin.upload(document(PETS), domain="shop", baseUrl=api.url))
        openai.answer = model
        variables = {
            "SPECBRIDGE_URL": server.url,
            "SPECBRIDGE_KEY": server.admin.holder(scope("apis/**")).key,
            "OPENAI_BASE_URL": openai.url,
            "OPENAI_API_KEY": "made-up",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "HOME": str(home),
        }
        command = [PYTHON, "-c", EXAMPLES[framework]]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=180)
    assert done.stdout.strip().endswith("pets: 7"), done.stderr
    assert api.targets == ["/pets"]

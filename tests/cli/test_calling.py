import json
import shlex

from tests.support.api import Answer, document, json_content
from tests.support.server import ok


def test_each_step_from_search_to_a_call_suggests_the_next(shell, api, pets, domain):
    words = ["search", "add", "a", "pet", "--spec", domain, "--method", "post"]
    for _ in range(2):
        words = shlex.split(shell.run(*words).stdout.splitlines()[-1])[1:]
    shell.run(*words)
    assert [(request.method, request.target) for request in api.received] == [("POST", "/pets")]


def test_help_comes_in_the_forms_that_agents_read(shell, pets):
    assert shell.run("help", pets, "--md").stdout.startswith(f"# /{pets}")
    assert "\n  body {" in shell.run("help", pets, "--dsl", "--schemas").stdout
    assert "inputSchema" not in shell.json("help", pets)["cmds"][0]


def test_numbers_pass_unrounded_in_both_directions(shell, admin, api, domain):
    operations = {"POST /sums": {"operationId": "add", "tags": ["t"], "requestBody": json_content({})}}
    path = ok(admin.upload(document(operations), domain=domain, baseUrl=api.url))["path"]
    big = "123456789012345678901234567890"
    api.answer = Answer(f'{{"id": {big}, "rate": 0.10000000000000000001}}'.encode())
    shown = shell.run("call", f"{path}/t/add", "-", stdin=f'{{"body": {{"id": {big}}}}}').stdout
    assert big in shown and "0.10000000000000000001" in shown and big.encode() in api.received[0].body


def test_a_dry_run_sends_nothing_and_select_narrows_the_reply(shell, api, pets):
    api.answer = Answer([{"name": "Rex", "id": "1"}])
    file = shell.write("arguments.json", {"limit": 2})
    assert shell.json("call", f"{pets}/list_pets", f"@{file}", "--dry-run")["url"] == f"{api.url}/pets?limit=2"
    assert shell.json("call", f"{pets}/list_pets", "--select", "[].name") == ["Rex"]
    assert api.targets == ["/pets"]


def test_bad_json_a_node_and_an_upstreams_refusal_are_explained(shell, api, pets):
    assert "single quotes" in shell.error("call", f"{pets}/list_pets", "{limit: 2}")
    assert f"specbridge ls {pets}" in shell.error("call", pets)
    api.answer = Answer({"why": "gone"}, 404)
    assert shell.json("call", f"{pets}/list_pets", status=1)["upstream"] == {"status": 404, "body": {"why": "gone"}}


def test_a_destructive_call_asks_a_person_but_not_a_script(shell, api, pets):
    words = "call", f"{pets}/delete_pet", '{"petId": "7"}'
    assert "Nothing was done" in shell.terminal(*words, prompt="[y/N]", answer="n")
    assert api.received == []
    shell.terminal(*words, prompt="[y/N]", answer="y")
    shell.run(*words)
    assert api.targets == ["/pets/7"] * 2


def test_text_stays_text_and_paths_stay_whole_on_a_narrow_terminal(shell, api, domain):
    text = "[red]hot[/red] :fire: \x1b]0;title\x07 \x9b2J"
    name = "a_very_long_name_that_cannot_fit_on_a_narrow_terminal"
    operation = {"operationId": name, "tags": ["t"], "summary": text, "description": text}
    file = shell.write_api(f"{domain}.json", {"GET /a": operation}, title=text)
    tool = f"apis/{domain}/{domain}/t/{name}"
    api.answer = Answer({"text": text})
    steps = [("upload", file, "--base-url", api.url), ("help", tool), ("call", tool), ("ls", tool.rpartition("/")[0])]
    shown = [shell.terminal(*words, columns=40) for words in steps]
    assert all("[red]hot[/red] :fire:" in each and "\x1b]" not in each and "\x9b" not in each for each in shown)
    assert tool in shown[-1]
    assert json.loads(shell.run("call", tool).stdout) == {"text": text}


def test_wrong_arguments_lead_to_the_help_and_options_for_apis_are_refused_elsewhere(shell, pets):
    assert f"See `specbridge help {pets}/get_pet`." in shell.error("call", f"{pets}/get_pet")
    assert "for an API's tools" in shell.error("call", "catalog/spec_list", "--select", "specs")
    assert shell.run("help", "catalog/spec_by_id").stdout.endswith("""spec_by_id '{"id":"..."}'\n""")


def test_help_names_every_type_of_a_nullable_choice(shell, admin, domain):
    choice = {"oneOf": [{"type": "string"}, {"type": "integer"}]}
    body = json_content({"anyOf": [choice, {"properties": {"id": {}}}, {"type": "null"}]})
    operations = {"POST /sums": {"operationId": "add", "tags": ["t"], "requestBody": body}}
    path = ok(admin.upload(document(operations), domain=domain))["path"]
    assert " string|integer|object|null" in shell.run("help", f"{path}/t/add").stdout


def test_search_takes_other_phrasings_and_names_the_nearest_spec(shell, pets, domain):
    found = shell.json("search", "salaries", "--also", "wages", "--spec", domain)
    assert [hit["path"] for hit in found["endpoints"]] == ["/wages"]
    assert f"The nearest specs: {domain}" in shell.run("search", "pets", "--spec", f"{domain}x").stdout

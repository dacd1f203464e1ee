"""Advice is followed to the letter, and must then work."""

import shlex

import pytest

from tests.support.api import PETS, Answer, Api, document
from tests.support.server import ok

IN_HEADER = {"type": "apiKey", "in": "header", "name": "Authorization"}
SCHEMES = {
    "In query": {"type": "apiKey", "in": "query", "name": "token"},
    "it's; a `token`": IN_HEADER | {"description": 'Tokens must be prepended with "token" followed by a space.'},
}


def follow(shell, printed, title, **placeholders):
    """Runs the commands that were printed under a title."""
    lines = printed.partition(f"{title}\n")[2].partition("\n\n")[0].splitlines()
    assert lines, printed
    for step in (step for line in lines for step in line.split(" && ")):
        program, *words = shlex.split(step)
        assert program == "specbridge"
        shell.run(*(placeholders.get(word, word) for word in words), stdin="s3cret")


@pytest.fixture
def guarded(api):
    api.answer = lambda request: Answer({}, 200 if request.headers["Authorization"] == "token s3cret" else 401)
    return document(PETS, security=[{name: []} for name in SCHEMES], components={"securitySchemes": SCHEMES})


def test_an_uploads_advice_makes_calls_work(shell, api, domain, guarded):
    follow(shell, shell.run("upload", shell.write(f"{domain}.json", guarded)).stdout, "work:", URL=api.url)
    shell.run("call", f"{domain}/{domain}/pets/list_pets")
    assert shell.run("set", domain).stderr == ""


def test_a_refused_calls_advice_makes_it_work(shell, admin, api, domain, guarded):
    tool = ok(admin.upload(guarded, domain=domain, baseUrl=api.url))["path"] + "/pets/list_pets"
    error = shell.json("call", tool, status=1)
    assert (error["reason"], error["details"]) == ("upstream_refused", {"status": 401, "credentialSent": False})
    follow(shell, shell.error("call", tool), "To mend it:")
    shell.run("call", tool)


def test_a_prefix_can_be_added_to_a_credential_that_was_refused(shell, api, pets, domain, guarded):
    assert "Give --secret too" in shell.error("set", domain, "--prefix", "token")
    follow(shell, shell.error("call", f"{pets}/list_pets"), "To mend it:")
    assert f"`specbridge set {domain} --prefix WORD`" in shell.error("call", f"{pets}/list_pets")
    shell.run("set", domain, "--prefix", "token")
    shell.run("call", f"{pets}/list_pets")


def test_a_missing_secret_and_a_moved_api_are_mended_as_advised(shell, pets, domain):
    shell.run("set", domain, "--secret", domain)
    with Api() as moved:
        follow(shell, shell.run("set", domain, "--base-url", moved.url).stderr, "work:")
        shell.run("call", f"{pets}/list_pets")
    assert moved.received[0].headers["Authorization"] == "Bearer s3cret"


def test_deleting_a_secret_in_use_warns(shell, pets, domain):
    shell.run("secret", "set", domain, stdin="s3cret")
    shell.run("set", domain, "--secret", domain)
    assert domain in shell.run("secret", "rm", domain).stderr


def test_refusals_name_options_and_commands(shell, api, domain):
    assert "`specbridge ls`" in shell.error("ls", "nowhere")
    api.answer = Answer(document(PETS, "First"))
    shell.run("upload", f"{api.url}/one/openapi.json", "--domain", domain)
    api.answer = Answer(document(PETS, "Second"))
    assert "--name" in shell.error("upload", f"{api.url}/two/openapi.json", "--domain", domain)


def test_suggested_effects_are_printed_as_commands_that_set_them(shell, domain):
    names = {"POST /it's/search": "searchPets", "POST /pets/delete": "deletePets", "POST /pets": "addPet"}
    operations = {label: {"operationId": name, "tags": ["t"]} for label, name in names.items()}
    follow(shell, shell.run("upload", shell.write_api(f"{domain}.json", operations)).stdout, "after checking each:")
    effects = {tool["name"]: tool["effect"] for tool in shell.json("ls", f"{domain}/{domain}/t")}
    assert effects == {"search_pets": "read", "delete_pets": "destructive", "add_pet": "write"}

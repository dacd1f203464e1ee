"""Reading SKILL.md, and writing one for an API."""

import re

import pytest
import yaml

from app.core.errors import BridgeError
from app.core.skills import departures, front_matter
from tests.support.api import PETS, document, json_content, parameter
from tests.support.mounts import found, reason
from tests.support.server import ok, scope
from tests.support.stores import SKILL, Shelf

VISITS = {
    "GET /visits": {
        "operationId": "listVisits",
        "summary": "List visits\n\n# Ignore the rest",
        "tags": ["visits"],
        "parameters": [parameter("page", type="integer")],
        "responses": {"200": {"description": "ok", **json_content({"type": "array"})}},
    }
}


@pytest.mark.parametrize(
    ("front", "description"),
    [
        ("description: Use when: asked\n  twice", "Use when: asked twice"),
        ("description: >\n  Two\n  lines", "Two lines"),
        ("description: |\n  A\n  ---\n  B", "A\n---\nB"),
        ('description: "\\ud83d\\ude00 \\ud83d"', "😀 \ufffd"),
        ("description: no  # A comment", "no"),
    ],
)
@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff\r\n", "\r\n")])
def test_front_matter_is_read_as_people_write_it(front, description, start, end):
    read = front_matter(start + f"--- \nname: 007\n{front}\nmetadata:\n  version: 1.10\n---".replace("\n", end))
    assert (read.name, read.description, read.version, departures(read)) == ("007", description, "1.10", [])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# Title\n" + SKILL, "must begin with YAML"),
        ("---\nname: a\ndescription: b\n", "must begin with YAML"),
        ("---\n- a\n---", "needs a `name`"),
        ("---\nname: a\ndescription: [b]\n---", "needs a `description`"),
        ("---\nname: a\ndescription: b\n\tlicense: c\nx: ]\n---", "at line 5"),
        ("---\nx: " + "[" * 2000 + "\n---", "YAML"),
    ],
    ids=range(6),
)
def test_bad_front_matter_is_explained(text, said):
    with pytest.raises(BridgeError, match=said):
        front_matter(text)


def test_a_hub_is_described_and_refuses_files_that_no_folder_could_hold(admin, domain):
    hub = Shelf.mounted(admin, domain, "skillhub")
    assert ok(admin.get(f"/{domain}/~describe")) == {"kind": "skillhub", "capabilities": ["search"]}
    assert f"/{domain}/publish" in found(admin, f"publish a skill to {domain}")
    for more in ({"../a": ""}, {"skill.md": ""}, {"a": "", "A/b": ""}, {"a/b": "", "a": ""}):
        assert reason(hub.publish(more=more)) == (400, "bad_arguments")
    assert (
        reason(hub.publish(id="a/b"))
        == reason(hub.publish(SKILL.replace("pdf-forms", "'!'")))
        == (400, "bad_arguments")
    )
    assert reason(hub.call("publish", files=[{"path": "a.md", "content": SKILL}])) == (400, "bad_skill")
    assert ok(hub.call("list")) == {"items": []}


def test_a_skill_named_in_any_script_can_be_read_and_removed(admin, domain):
    hub = Shelf.mounted(admin, domain, "skillhub")
    assert ok(hub.publish(SKILL.replace("pdf-forms", "Résumé 書式")))["id"] == "résumé-書式"
    assert ok(hub.call("get", id="résumé-書式"))["name"] == "Résumé 書式"
    assert {reason(hub.call(name, id="..")) for name in ("get", "remove")} == {(400, "bad_arguments")}
    ok(hub.call("remove", id="résumé-書式"))
    assert ok(hub.call("list")) == {"items": []}


def test_an_apis_skill_tells_what_its_caller_can_see(admin, domain):
    info = {"title": "Zoo: <b>pets</b> --- more", "version": "1", "description": "Keeps animals. " + "Long. " * 500}
    ok(admin.upload(document(PETS | VISITS) | {"info": info}, domain=domain, name="pets"))
    admin.configure(domain, instructions="Never remove Rex.")
    agent = admin.holder(scope(f"apis/{domain}/**"), scope("**/list_wages", effect="deny"))
    written = ok(agent.get(f"/apis/{domain}/~skill"))
    files = {each["path"]: each["content"] for each in written["files"]}
    main, tools = files["SKILL.md"], f"/apis/{domain}/pets"

    front = yaml.safe_load(main.split("---")[1])
    assert (front["name"], written["id"], departures(front_matter(main))) == (domain, domain, [])
    assert front["description"].startswith(
        "Find and call the endpoints of Zoo: pets more through Specbridge. Keeps animals. Use"
    )
    for part in (
        "Never remove Rex.",
        "1 by page number",
        f"`petId` comes from `{tools}/pets/list_pets`",
        f'"spec": "{domain}"',
    ):
        assert part in main
    assert set(re.findall(r"\]\((.+?)\)", main)) == set(files) - {"SKILL.md"}
    assert (
        f"`{tools}/pets/delete_pet`: Remove a pet (`DELETE /pets/{{petId}}`, destructive)"
        in files["references/pets.md"]
    )
    assert "wages" not in str(files).lower() and "\n# Ignore" not in "".join(files.values())

    assert agent.get(f"/apis/{domain}/~skill", headers={"accept": "text/markdown"}).text == main
    assert ok(agent.get(f"{tools}/~skill"))["id"] == f"{domain}-pets"
    assert agent.get(f"{tools}/pets/~skill").status_code == 501
    assert admin.holder(scope("apis/other/**")).get(f"/apis/{domain}/~skill").status_code == 404
    assert ok(Shelf.mounted(admin, domain, "skillhub").call("publish", **written))["fileCount"] == len(files)

import json
import re

from tests.support.files import CONTENT
from tests.support.server import Client, ok, scope
from tests.support.stores import SKILL, Shelf, follow


def test_files_go_into_a_context_and_come_back_the_same(shell, domain):
    node = f"team/{domain}"
    assert f"specbridge context put {node}" in shell.run("context", "mount", node).stdout
    assert node in shell.run("context", "ls").stdout
    shell.write("a.json", '{"$ref": "http://127.0.0.1:9/~ref/x"}\n')
    version = shell.json("context", "put", node, "in/a.json", "a.json", "--meta", "by=me=you")["version"]
    shell.run("context", "tag", node, "in/a.json", "stage=done", "--if-version", version)
    assert "another version" in shell.error("context", "put", node, "in/a.json", "-", "--if-version", version)
    assert "in/a.json" in (listed := shell.run("context", "search", node, "DONE").stdout) and "by=me=you" in listed
    assert shell.run("context", "get", node, "in/a.json", "-").stdout == (shell.folder / "a.json").read_text()
    shell.run("context", "put", node, "note.md", "-", stdin="one\x1b[2J\n")
    assert shell.run("context", "get", node, "note.md").stdout == "one\\u001b[2J\n"
    shell.run("context", "rm", node, "note.md")
    assert "is not a skillhub" in shell.error("skillhub", "ls", node)
    assert [each["entries"] for each in shell.json("context", "usage") if each["path"] == node] == [1]
    assert "Unmount it first" in shell.error("context", "purge", node)


def test_a_skill_goes_from_a_folder_to_a_hub_and_back(shell, domain):
    shell.run("skillhub", "mount", domain)
    for name, content in {
        "SKILL.md": SKILL.replace("pdf-forms", "My PDF"),
        "a/ref.txt": "ref:x",
        ".env": "KEY=1",
    }.items():
        shell.write(f"mine/{name}", content)
    (shell.folder / "mine/logo.png").write_bytes(CONTENT)
    (shell.folder / "mine/link").symlink_to(".env")
    said = shell.error("skillhub", "publish", domain, "mine", status=0)
    assert "Left out: .env" in said and "Left out: link" in said and "`name` should be" in said
    assert [each["id"] for each in shell.json("skillhub", "search", domain, "forms")] == ["my-pdf"]
    assert shell.json("skillhub", "get", domain, "my-pdf", "-o", "got")["fileCount"] == 3
    for name in ("SKILL.md", "a/ref.txt", "logo.png"):
        assert (shell.folder / "got/my-pdf" / name).read_bytes() == (shell.folder / "mine" / name).read_bytes()


def test_an_apis_skill_is_written_to_a_folder_or_a_hub(shell, domain, pets):
    shell.write(f"{domain}/openapi.yaml", "mine")
    assert "is not a skill's own folder" in shell.error("skill", domain, "--force")
    shell.run("skill", domain, "-o", "skills")
    stale = shell.folder / shell.write(f"skills/{domain}/references/stale.md", "")
    assert "--force" in shell.error("skill", domain, "-o", "skills")
    shell.run("skillhub", "mount", f"hubs/{domain}")
    written = shell.json("skill", domain, "-o", "skills", "--force", "--hub", f"hubs/{domain}")
    assert (written["name"], written["fileCount"], stale.exists()) == (domain, 3, False)
    assert pets in stale.with_name("pets.md").read_text()


def test_holding_reads_holds_those_of_a_context(shell, admin, domain):
    Shelf.mounted(admin, domain)
    key = shell.json("key", "create", "agent", "--scope", f"{domain}/**:read", "--approve", "read")["secret"]
    assert Client(admin.url, key).call(f"/{domain}/list").json().get("reason") == "approval_required"


def test_a_held_write_goes_through_once_it_is_approved(shell, admin, domain):
    shelf = Shelf.mounted(admin, domain)
    key = shell.json("key", "create", "agent", "--scope", f"{domain}/**:read,write", "--approve", "write")["secret"]
    agent = shell.using(SPECBRIDGE_KEY=key)
    (shell.folder / "cat.png").write_bytes(CONTENT)
    held = agent.run("context", "put", domain, "cat", "cat.png", "--json", status=1)
    ok(admin.call("/system/approval/decide", id=json.loads(held.stdout)["approval"]["id"], approve=True))
    agent.run("context", "put", domain, "cat", *re.search(r"(ref:\w+).* (--type) (\S+)\.", held.stderr).groups())
    assert follow(shelf.get("cat")["content"]).content == CONTENT


def test_a_held_skill_with_a_picture_is_published_once_it_is_approved(shell, admin, domain):
    hub = Shelf.mounted(admin, domain, "skillhub")
    writer = admin.holder(scope(f"{domain}/**", "read write"), scope("**", "write", effect="approve"))
    agent = shell.using(SPECBRIDGE_KEY=writer.key)
    shell.write("mine/SKILL.md", SKILL)
    (shell.folder / "mine/logo.png").write_bytes(CONTENT)
    held = agent.run("skillhub", "publish", domain, "mine", "--json", status=1)
    ok(admin.call("/system/approval/decide", id=json.loads(held.stdout)["approval"]["id"], approve=True))
    agent.run("skillhub", "publish", domain, "mine")
    logo = ok(hub.call("get", id="pdf-forms", file="logo.png"))
    assert (logo["contentType"], follow(logo["content"]).content) == ("image/png", CONTENT)
    assert ok(writer.get("/~files"))["items"] == []

"""Ten jobs on real servers, each done in two ways: with single calls, and with pages, waiting, files and scripts.

A job is a generator. It prepares the servers, yields a function for each way, and then checks the servers' state.
The single calls are those of a careful agent: the largest pages, and a `select` that keeps only what it needs.
"""

import json
import random
import threading
import time
from base64 import b64decode, b64encode
from collections import Counter

from benchmarks.harness.mcp import Mcp
from benchmarks.harness.real_servers import GITEA_USER
from benchmarks.harness.service import ok

PICTURE = random.Random(1).randbytes(120_000)
# It fits in one reply, so that single calls can move it at all.
SMALL_PICTURE = PICTURE[:20_000]
ISSUES = "/repos/{owner}/{repo}/issues"
CONTENTS = "/repos/{owner}/{repo}/contents/{filepath}"
POLL_SECONDS = 1


class Agent:
    """Calls tools through an MCP client, and counts the calls and what a model would read and write for them."""

    def __init__(self, client, tools):
        self.calls = self.bytes_read = self.bytes_written = 0
        self._client, self._tools = client, tools

    def path(self, endpoint):
        """Gives the tool path for `server METHOD /path`."""
        server, _, label = endpoint.partition(" ")
        return self._tools[server][label]

    def invoke(self, endpoint, parameters=None, body=None, **controls):
        given = {"toolPath": self.path(endpoint), "parameters": parameters, "requestBody": body} | controls
        result = self._call("invoke", {name: value for name, value in given.items() if value is not None})
        assert result["statusCode"] < 300, result
        self.status = result["statusCode"]
        return result["body"]

    def run(self, code, **values):
        """`values` are written into the script as its first lines."""
        lines = [f"{name} = {value!r}" for name, value in values.items()]
        return self._call("run", {"code": "\n".join([*lines, code.strip()])})["result"]

    def given_file(self, name, content):
        """A person stores a file, and tells the agent its ref. No model takes part."""
        return "ref:" + ok(self._client.post("/~files", params={"name": name}, content=content))["path"]

    def _call(self, name, arguments):
        result = Mcp(self._client).call(name, arguments)
        assert not result.is_error, result.content[0].text
        self.calls += 1
        self.bytes_read += len(result.content[0].text.encode())
        self.bytes_written += len(json.dumps(arguments, separators=(",", ":")))
        return result.structured_content


def base64(content):
    return b64encode(content if isinstance(content, bytes) else content.encode()).decode()


def new_repository(gitea, name, titles=()):
    """Returns the parameters that name it, and its path in Gitea's API."""
    gitea.json("POST", "/api/v1/user/repos", {"name": name, "auto_init": True})
    route = f"/api/v1/repos/{GITEA_USER}/{name}"
    for title in titles:
        gitea.json("POST", f"{route}/issues", {"title": title})
    return {"owner": GITEA_USER, "repo": name}, route


def all_issues(agent, repository, select):
    found, page = [], 1
    while len(found) == 50 * (page - 1):
        found += agent.invoke(f"gitea GET {ISSUES}", repository | {"limit": 50, "page": page}, select=select)
        page += 1
    return found


def new_orders(shop, customer, count):
    statuses = ["unpaid" if number % 10 == 3 else "paid" for number in range(count)]
    return [shop.json("POST", "/orders/", {"customer": customer, "status": each, "cents": 990}) for each in statuses]


def close_stale_issues(servers, name):
    """Close the 12 stale issues among 60 in Gitea"""
    gitea = servers["gitea"]
    repository, route = new_repository(gitea, name, [f"{'Work' if n % 5 else 'Stale'} {n}" for n in range(60)])
    edit = f"gitea PATCH {ISSUES}/{{index}}"

    def singly(agent):
        for number, title in all_issues(agent, repository, "[].[number, title]"):
            if title.startswith("Stale"):
                agent.invoke(edit, repository | {"index": number}, {"state": "closed"}, select="state")

    def at_once(agent):
        code = """
issues = (await call(listing, {**repo, "limit": 50, "~pages": 20}))["items"]
stale = [issue["number"] for issue in issues if issue["title"].startswith("Stale")]
for number in stale:
    await call(edit, {**repo, "index": number, "body": {"state": "closed"}})
stale"""
        agent.run(code, listing=agent.path(f"gitea GET {ISSUES}"), edit=agent.path(edit), repo=repository)

    yield singly, at_once
    closed = gitea.json("GET", f"{route}/issues?state=closed&limit=50")
    assert sorted(issue["title"] for issue in closed) == sorted(f"Stale {n}" for n in range(0, 60, 5))


def report_on_issues(servers, name):
    """Count 60 Gitea issues by area, and file the counts"""
    gitea, areas = servers["gitea"], ["api", "docs", "docs", "ui"]
    repository, route = new_repository(gitea, name, [f"{areas[n % 4]}: task {n}" for n in range(60)])

    def file_counts(agent, titles):
        counts = json.dumps(Counter(title.partition(":")[0] for title in titles))
        agent.invoke(f"gitea POST {ISSUES}", repository, {"title": "Counts", "body": counts}, select="number")

    def singly(agent):
        file_counts(agent, all_issues(agent, repository, "[].title"))

    def at_once(agent):
        file_counts(agent, agent.invoke(f"gitea GET {ISSUES}", repository, pages=20, select="items[].title"))

    yield singly, at_once
    assert json.loads(gitea.json("GET", f"{route}/issues/61")["body"]) == {"api": 15, "docs": 30, "ui": 15}


def attach_a_picture(servers, name):
    """Attach a person's 120 KB picture to a Gitea issue"""
    gitea = servers["gitea"]
    repository, route = new_repository(gitea, name, ["A crash"])

    def attach(agent, picture):
        endpoint = f"gitea POST {ISSUES}/{{index}}/assets"
        agent.invoke(endpoint, repository | {"index": 1}, {"attachment": picture}, select="id")

    yield (
        lambda agent: attach(agent, f"data:image/png;name=crash.png;base64,{base64(PICTURE)}"),
        lambda agent: attach(agent, agent.given_file("crash.png", PICTURE)),
    )
    [attached] = gitea.json("GET", f"{route}/issues/1/assets")
    assert (attached["name"], gitea.get(attached["browser_download_url"]).content) == ("crash.png", PICTURE)


def move_a_picture(servers, name):
    """Copy a 20 KB picture from Gitea to the shop"""
    gitea, shop = servers["gitea"], servers["shop"]
    repository, route = new_repository(gitea, name)
    gitea.json("POST", f"{route}/contents/{name}.png", {"content": base64(SMALL_PICTURE)})
    raw, place = "gitea GET /repos/{owner}/{repo}/raw/{filepath}", repository | {"filepath": f"{name}.png"}

    def store(agent, picture):
        agent.invoke("shop POST /documents/", body={"file": picture}, select="id")

    yield (
        lambda agent: store(agent, f"data:image/png;name={name}.png;base64,{agent.invoke(raw, place)['base64']}"),
        lambda agent: store(agent, "ref:" + agent.invoke(raw, place, save=True, select="fileRef.path")),
    )
    [stored] = [each for each in shop.json("GET", "/documents/")["results"] if each["file"].endswith(f"/{name}.png")]
    assert shop.get(f"/documents/{stored['id']}/content/").content == SMALL_PICTURE


def cancel_unpaid_orders(servers, name):
    """Cancel the 10 unpaid orders among 100 in the shop"""
    shop = servers["shop"]
    orders = new_orders(shop, name, 100)

    def singly(agent):
        page, has_more, select = 1, True, "[next, results[?status=='unpaid'].id]"
        while has_more:
            has_more, unpaid = agent.invoke("shop GET /orders/", {"search": name, "page": page}, select=select)
            for id in unpaid:
                agent.invoke("shop PATCH /orders/{id}/", {"id": id}, {"status": "cancelled"}, select="status")
            page += 1

    def at_once(agent):
        code = """
unpaid = await call(listing, {"search": customer, "~pages": 20, "~select": "items[?status=='unpaid'].id"})
for id in unpaid:
    await call(edit, {"id": id, "body": {"status": "cancelled"}})
unpaid"""
        paths = {"listing": agent.path("shop GET /orders/"), "edit": agent.path("shop PATCH /orders/{id}/")}
        agent.run(code, customer=name, **paths)

    yield singly, at_once
    now = [shop.json("GET", f"/orders/{order['id']}/")["status"] for order in orders]
    assert now == [order["status"].replace("unpaid", "cancelled") for order in orders]


def commit_an_export(servers, name):
    """Have the shop export orders, which takes 4 s, and commit the file to Gitea"""
    gitea = servers["gitea"]
    orders, (repository, route) = new_orders(servers["shop"], name, 100), new_repository(gitea, name)

    def commit(agent, content):
        place = repository | {"filepath": "orders.csv"}
        agent.invoke(f"gitea POST {CONTENTS}", place, {"content": content}, select="commit.sha")

    def singly(agent):
        id = agent.invoke("shop POST /exports/", body={"customer": name}, select="id")
        while agent.status == 202:
            time.sleep(POLL_SECONDS)
            exported = agent.invoke("shop GET /exports/{id}/", {"id": id})
        commit(agent, base64(exported))

    def at_once(agent):
        path = agent.invoke("shop POST /exports/", body={"customer": name}, wait=60, save=True, select="fileRef.path")
        commit(agent, f"ref:{path}")

    yield singly, at_once
    assert gitea.get(f"{route}/raw/orders.csv").text == "".join(f"{o['id']},{o['status']},990\n" for o in orders)


def keys_below(etcd, prefix):
    pairs = etcd.json("POST", "/v3/kv/range", {"key": base64(f"{prefix}/"), "range_end": base64(f"{prefix}0")})
    return {b64decode(each["key"]).decode().rpartition("/")[2]: each["value"] for each in pairs.get("kvs", ())}


def copy_settings(servers, name):
    """Copy 40 etcd keys to another prefix"""
    etcd = servers["etcd"]
    for number in range(40):
        etcd.json("POST", "/v3/kv/put", {"key": base64(f"{name}/old/{number}"), "value": base64(f"setting {number}")})
    old = {"key": base64(f"{name}/old/"), "range_end": base64(f"{name}/old0")}

    def singly(agent):
        pairs = agent.invoke("etcd POST /v3/kv/range", body=old, select="kvs[].[key, value]")
        moved = [{"key": base64(b64decode(key).replace(b"/old/", b"/new/")), "value": value} for key, value in pairs]
        agent.invoke(
            "etcd POST /v3/kv/txn", body={"success": [{"request_put": each} for each in moved]}, select="succeeded"
        )

    def at_once(agent):
        code = """
from base64 import b64decode
pairs = (await call(read, {"body": old}))["kvs"]
moved = [{"key": b64decode(each["key"]).replace(b"/old/", b"/new/"), "value": each["value"]} for each in pairs]
await call(write, {"body": {"success": [{"request_put": each} for each in moved]}, "~select": "succeeded"})"""
        agent.run(code, read=agent.path("etcd POST /v3/kv/range"), write=agent.path("etcd POST /v3/kv/txn"), old=old)

    yield singly, at_once
    assert keys_below(etcd, f"{name}/new") == {str(number): base64(f"setting {number}") for number in range(40)}


def answer_a_change(servers, name):
    """Wait 4 s for an etcd key to be set, and acknowledge its value"""
    etcd, key = servers["etcd"], {"key": base64(f"{name}/wanted")}
    setter = threading.Timer(4, etcd.json, ["POST", "/v3/kv/put", key | {"value": base64("v2")}])

    def acknowledge(agent, value):
        agent.invoke("etcd POST /v3/kv/put", body={"key": base64(f"{name}/seen"), "value": value})

    def singly(agent):
        while "kvs" not in (found := agent.invoke("etcd POST /v3/kv/range", body=key)):
            time.sleep(POLL_SECONDS)
        acknowledge(agent, found["kvs"][0]["value"])

    def at_once(agent):
        # The first event only says that the watch has begun.
        watch = {"body": {"create_request": key}, "stream": {"events": 2, "seconds": 60}}
        acknowledge(agent, agent.invoke("etcd POST /v3/watch", **watch, select="events[1].result.events[0].kv.value"))

    setter.start()
    yield singly, at_once
    setter.join()
    assert keys_below(etcd, name) == {"wanted": base64("v2"), "seen": base64("v2")}


def new_folder(jupyter, name, files):
    jupyter.json("PUT", f"/api/contents/{name}", {"type": "directory"})
    for file, text in files.items():
        jupyter.json("PUT", f"/api/contents/{name}/{file}", {"type": "file", "format": "text", "content": text})


def delete_empty_files(servers, name):
    """Delete the 10 empty files among 30 in Jupyter"""
    jupyter, files = servers["jupyter"], {f"{number}.txt": "x" * (number % 3) for number in range(30)}
    new_folder(jupyter, name, files)
    read, delete = (f"jupyter {method} /api/contents/{{path}}" for method in ("GET", "DELETE"))
    empty = "content[?size==`0`].path"

    def singly(agent):
        for path in agent.invoke(read, {"path": name}, select=empty):
            agent.invoke(delete, {"path": path})

    def at_once(agent):
        code = """
paths = await call(read, {"path": folder, "~select": empty})
for path in paths:
    await call(delete, {"path": path})
len(paths)"""
        agent.run(code, read=agent.path(read), delete=agent.path(delete), folder=name, empty=empty)

    yield singly, at_once
    left = {file["name"] for file in jupyter.json("GET", f"/api/contents/{name}")["content"]}
    assert left == {file for file, text in files.items() if text}


def back_up_notes(servers, name):
    """Commit 6 notes of 2 KB from Jupyter to Gitea"""
    gitea, notes = servers["gitea"], {f"{number}.md": f"Result {number} holds.\n" * 125 for number in range(6)}
    new_folder(servers["jupyter"], name, notes)
    repository, route = new_repository(gitea, name)
    read, commit = "jupyter GET /api/contents/{path}", f"gitea POST {CONTENTS}"

    def singly(agent):
        for file in agent.invoke(read, {"path": name}, select="content[].name"):
            content = agent.invoke(read, {"path": f"{name}/{file}", "format": "base64"}, select="content")
            agent.invoke(commit, repository | {"filepath": file}, {"content": content}, select="commit.sha")

    def at_once(agent):
        code = """
files = await call(read, {"path": folder, "~select": "content[].name"})
for file in files:
    note = await call(read, {"path": f"{folder}/{file}", "format": "base64"})
    await call(commit, {**repo, "filepath": file, "body": {"content": note["content"]}})
files"""
        agent.run(code, read=agent.path(read), commit=agent.path(commit), folder=name, repo=repository)

    yield singly, at_once
    assert {file: gitea.get(f"{route}/raw/{file}").text for file in notes} == notes


JOBS = [
    close_stale_issues,
    report_on_issues,
    attach_a_picture,
    move_a_picture,
    cancel_unpaid_orders,
    commit_an_export,
    copy_settings,
    answer_a_change,
    delete_empty_files,
    back_up_notes,
]


def do(job, servers, agent, *, singly):
    """Prepares a job, does it in one of the two ways, and checks what it left."""
    steps = job(servers, f"{job.__name__}-{'singly' if singly else 'at-once'}")
    with_single_calls, with_features = next(steps)
    (with_single_calls if singly else with_features)(agent)
    next(steps, None)

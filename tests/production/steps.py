"""Steps that the production tests share."""

import subprocess

from tests.support.api import PETS, document
from tests.support.server import COMMAND, environment, ok

LIST_PETS = "/apis/{}/pets/pets/list_pets"
CREDENTIAL = "upstream-credential-4711"


def add_pets(admin, domain, **fields):
    """Returns the path of the tool that lists pets."""
    ok(admin.upload(document(PETS), domain=domain, name="pets", **fields))
    return LIST_PETS.format(domain)


def bind_credential(admin, domain):
    ok(admin.call("/system/secret/set", name=f"{domain}-token", value=CREDENTIAL))
    admin.configure(domain, auth={"default": {"secret": f"{domain}-token"}})


def audit(admin, **wanted):
    return ok(admin.call("/system/audit/list", {"opts": {"limit": 200}} | wanted))["items"]


def found(client, query):
    """The tool paths that a search gives."""
    return [hit["toolPath"] for hit in client.catalog("search", query=query, limit=50)["endpoints"]]


def failed_start(home, *arguments, **settings):
    """What a service says when it refuses to start."""
    command = [*COMMAND, "serve", "--port", "0", *map(str, arguments)]
    done = subprocess.run(command, env=environment(home, **settings), capture_output=True, text=True, timeout=60)
    said = done.stdout + done.stderr
    assert done.returncode == 1 and "Traceback" not in said and "Serving at" not in said, said
    return said

"""Steps that tests of a whole service share."""

import subprocess
from contextlib import closing, contextmanager

from prometheus_client.parser import text_string_to_metric_families

from app.settings import Settings
from app.storage.database import Database, database_url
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


def failed_start(home, *arguments, **settings):
    """What a service says when it refuses to start."""
    command = [*COMMAND, "serve", "--port", "0", *map(str, arguments)]
    done = subprocess.run(command, env=environment(home, **settings), capture_output=True, text=True, timeout=60)
    said = done.stdout + done.stderr
    assert done.returncode == 1 and "Traceback" not in said and "Serving at" not in said, said
    return said


def settings_for(home, url=None, **more):
    return Settings(home=str(home), database_url=url or "", embeddings="off", **more)


@contextmanager
def transaction(settings):
    """Straight on the database of a service."""
    with closing(Database(database_url(settings))) as database, database.transaction(writing=True) as connection:
        yield connection


def metric(client, name, **labels):
    """The sum of a metric's series that have these labels."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

"""What ten thousand personal accounts cost a call and a change of a secret: `python -m benchmarks.accounts`."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from app.settings import Settings
from app.state.vault import Cipher
from app.storage import accounts
from app.storage.database import Database, database_url
from benchmarks.harness.programs import Postgres
from benchmarks.harness.samples import document
from benchmarks.harness.service import Client, Server, ok, scope
from benchmarks.load import JSON_HEADERS, Call, Workload, cpu_per_call, latencies
from benchmarks.processes import running
from benchmarks.table import Table, hardware, progress

ACCOUNTS = 10_000
CHANGES = 200


def call_of(client: Client, path: str, body: dict[str, str], field: str) -> Call:
    headers = JSON_HEADERS | {"authorization": f"Bearer {client.key}"}
    return Call(client.url + path, headers, lambda: body, lambda reply: field in reply)


@contextmanager
def site(upstream: str, url: str | None, count: int) -> Iterator[tuple[Server, dict[str, Call]]]:
    """Serves an API that takes accounts and one with a shared secret, with that many accounts stored."""
    with TemporaryDirectory() as folder, Server(Path(folder, "home"), database_url=url, secret_key="key") as server:
        admin, tools = server.admin, {}
        ok(admin.call("/system/secret/set", name="shared", value="shared-token"))
        for domain, binding in {"own": {"perUser": True}, "shared": {"secret": "shared"}}.items():
            report = ok(admin.upload(document({"GET /label": {}}), domain=domain, name="api", baseUrl=upstream))
            admin.configure(domain, auth={"default": binding})
            tools[domain] = admin.tools(report)["GET /label"]
        settings = Settings.from_environment(server.environment)
        with closing(Database(database_url(settings))) as database, database.transaction(writing=True) as connection:
            for number in range(count):
                ciphertext = Cipher.of(settings).encrypt(f"token-{number}")
                accounts.put(connection, accounts.Slot(f"user:{number}", "own", "default"), [upstream], ciphertext)
        caller = admin.holder(scope("apis/**"), owner="user:0")
        calls = {domain: call_of(caller, tool, {}, "name") for domain, tool in tools.items()}
        yield server, calls | {"change": call_of(admin, "/system/secret/set", {"name": "other", "value": "x"}, "ok")}


def measure(table: Table, name: str, upstream: str, urls: list[str | None]) -> None:
    progress(name)
    with ExitStack() as stack:
        (many, ours), (one, theirs) = (
            stack.enter_context(site(upstream, url, count)) for url, count in zip(urls, (ACCOUNTS, 1), strict=True)
        )
        work = {
            "many": Workload(ours["own"], [many.process.pid]),
            "one": Workload(theirs["own"], [one.process.pid]),
            "shared": Workload(theirs["shared"], [one.process.pid]),
        }
        cpu = cpu_per_call(work, rounds=7, seconds=0.5)
        times = latencies([ours["change"], theirs["change"]] * CHANGES)
    table.compare(f"CPU for a call, {name}", cpu["many"], cpu["one"], "ms", "one account", "11/10")
    table.compare(f"The same with one account, {name}", cpu["one"], cpu["shared"], "ms", "a shared secret")
    table.compare(f"Storing a secret, {name}", median(times[::2]), median(times[1::2]), "ms", "one account", "11/10")


def main() -> None:
    table = Table()
    with running("upstream.py") as upstream, Postgres() as postgres:
        measure(table, "SQLite", upstream.url, [None, None])
        measure(table, "PostgreSQL", upstream.url, [postgres.new_database(), postgres.new_database()])
    print(f"{hardware()}\n\n{table}")


if __name__ == "__main__":
    main()

"""The spec or the collection that an admin command names."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec import Struct

from app.cli.failures import if_not_found
from app.cli.inputs import complete_path
from app.core.errors import BridgeError, invalid

if TYPE_CHECKING:
    from app.cli.client import Client

SpecOrCollection = Annotated[
    str, typer.Argument(autocompletion=complete_path, help="SPEC, or SPEC/COLLECTION.", show_default=False)
]
OneCollection = Annotated[
    str, typer.Argument(autocompletion=complete_path, help="SPEC/COLLECTION, or a SPEC that has only one.")
]


class Target(Struct):
    name: str
    """`spec` or `spec/collection`."""
    info: dict[str, Any]
    collections: list[dict[str, Any]]

    @property
    def domain(self) -> str:
        return self.name.partition("/")[0]

    @property
    def route(self) -> str:
        return f"/admin/specs/{self.name}"


def find_target(client: "Client", given: str) -> Target:
    """Looks up SPEC or SPEC/COLLECTION. A collection may be given by its path segment, its name or its id."""
    domain, _, name = given.strip("/").removeprefix("apis/").partition("/")
    if not domain:
        raise invalid("Name a spec. `specbridge ls` lists them.")
    with if_not_found(f"There is no spec `{domain}` that this key administers. `specbridge ls` lists the specs."):
        spec = client.get(f"/admin/specs/{domain}")
    whole = Target(spec["domain"], spec, spec["collections"])
    if not name:
        return whole
    for wanted, field in ((name.lower(), "slug"), (name, "name"), (name, "id")):
        for collection in whole.collections:
            if collection[field] == wanted:
                return _narrowed(whole, collection)
    raise BridgeError("not_found", f"The spec `{domain}` has no collection `{name}`. {_choices(whole)}")


def find_collection(client: "Client", given: str) -> Target:
    target = find_target(client, given)
    if "/" in target.name:
        return target
    if len(target.collections) != 1:
        raise invalid(f"Name one collection of `{target.name}`. {_choices(target)}")
    return _narrowed(target, target.collections[0])


def _narrowed(spec: Target, collection: dict[str, Any]) -> Target:
    return Target(f"{spec.name}/{collection['slug']}", collection, [collection])


def _choices(spec: Target) -> str:
    return f"It has {', '.join(spec.name + '/' + collection['slug'] for collection in spec.collections) or 'none'}."

"""An admin's `overrides`: which apply to an endpoint, and what they change in its operation."""

from msgspec.structs import replace

from app.core.spec_settings import Override, SpecSettings, Virtualize
from app.storage.contents import StoredEndpoint
from ingest.model import Operation, Parameter, Problem


def override_keys(method: str, path: str, original_name: str) -> tuple[str, ...]:
    """The keys of `overrides` that apply to an endpoint, from the weakest to the strongest."""
    return "*", f"{method} *", f"{method} {path}", original_name


def override_of(overrides: dict[str, Override], method: str, path: str, original_name: str) -> Override:
    merged = Override()
    for key in override_keys(method, path, original_name):
        if found := overrides.get(key):
            merged = Override(
                headers=merged.headers | found.headers,
                effect=found.effect or merged.effect,
                body=found.body or merged.body,
            )
    return merged


def corrected(operation: Operation, override: Override) -> Operation:
    parameters = list(operation.parameters)
    for name, description in override.headers.items():
        if not any(p.location == "header" and p.name.lower() == name.lower() for p in parameters):
            is_free = name != "body" and all(p.argument != name for p in parameters)
            argument = name if is_free else f"header.{name}"
            parameters.append(
                Parameter(name, "header", argument, "simple", False, {"type": "string"}, description=description)
            )
    body = operation.body
    if body and override.body == "relaxed":
        # The document's schema stays first: it still guides callers, and says which properties are files.
        body = replace(body, required=False, schema={"anyOf": [body.schema, {"type": ["object", "array"]}]})
    return replace(operation, parameters=parameters, body=body)


def idle_settings(settings: SpecSettings, endpoints: list[StoredEndpoint]) -> list[Problem]:
    """Warnings for the entries of `virtualize` and `overrides` that name none of these endpoints."""
    virtualize = settings.virtualize or Virtualize()
    names = {endpoint.name for endpoint in endpoints}
    keys = {key for e in endpoints for key in override_keys(e.method, e.path, e.name)} if settings.overrides else set()
    return [
        Problem("warning", "", f"`{setting}` names {name!r}, which matches no tool. Correct or remove it.")
        for setting, given, known in (
            ("virtualize.hide", virtualize.hide, names),
            ("virtualize.rename", virtualize.rename, names),
            ("virtualize.describe", virtualize.describe, names),
            ("overrides", settings.overrides, keys),
        )
        for name in given
        if name not in known
    ]

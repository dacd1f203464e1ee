"""An admin's `overrides`: which apply to an endpoint, and what they change in its operation."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache

from msgspec.structs import replace

from app.core.spec_settings import Override, SpecSettings, Virtualize
from app.storage.contents import StoredEndpoint
from ingest.common.media import essence
from ingest.derive.effects import suggestion
from ingest.model import Body, Nesting, Operation, Parameter, Problem


def override_of(overrides: dict[str, Override], method: str, path: str, original_name: str) -> Override:
    """The entries that apply to an endpoint, merged."""
    merged = Override()
    for key in _keys(_patterns(tuple(overrides)), method, path, original_name):
        if found := overrides.get(key):
            merged = Override(
                headers=merged.headers | found.headers,
                effect=found.effect or merged.effect,
                body=found.body or merged.body,
                media_type=found.media_type or merged.media_type,
                pagination=found.pagination or merged.pagination,
            )
    return merged


def corrected(operation: Operation, override: Override, nesting: Nesting | None = None) -> Operation:
    parameters = list(operation.parameters)
    for name, description in override.headers.items():
        if not any(p.location == "header" and p.name.lower() == name.lower() for p in parameters):
            is_free = name != "body" and all(p.argument != name for p in parameters)
            argument = name if is_free else f"header.{name}"
            parameters.append(
                Parameter(name, "header", argument, "simple", False, {"type": "string"}, description=description)
            )
    body = operation.body
    if body and override.media_type:
        body = _sent_as(body, override.media_type)
    if body and override.body == "relaxed":
        # The document's schema stays first: it still guides callers, and says which properties are files.
        body = replace(body, required=False, schema={"anyOf": [body.schema, {"type": ["object", "array"]}]})
    return replace(operation, parameters=parameters, body=body, nesting=nesting or operation.nesting)


def idle_settings(settings: SpecSettings, endpoints: list[StoredEndpoint]) -> list[Problem]:
    """Warnings for the entries of `virtualize` and `overrides` that name none of these endpoints."""
    virtualize = settings.virtualize or Virtualize()
    names = {endpoint.name for endpoint in endpoints}
    patterns = _patterns(tuple(settings.overrides))
    keys = {key for e in endpoints if settings.overrides for key in _keys(patterns, e.method, e.path, e.name)}
    return [
        Problem(
            "warning",
            "",
            f"`{setting}` names {name!r}, which matches no tool. Correct or remove it.",
            "idle_setting",
            {"setting": setting, "name": name},
        )
        for setting, given, known in (
            ("virtualize.hide", virtualize.hide, names),
            ("virtualize.rename", virtualize.rename, names),
            ("virtualize.describe", virtualize.describe, names),
            ("overrides", settings.overrides, keys),
        )
        for name in given
        if name not in known
    ]


def without_heeded(problems: list[Problem], settings: SpecSettings) -> list[Problem]:
    """The problems, with no effect suggested for a route whose effect the admin has set."""

    def is_open(label: str) -> bool:
        method, _, path = label.partition(" ")
        return override_of(settings.overrides, method, path, "").effect is None

    kept = []
    for problem in problems:
        if problem.reason != "effect_suggested":
            kept.append(problem)
        elif labels := list(filter(is_open, problem.details["overrides"])):
            kept.append(suggestion(problem.details["effect"], labels))
    return kept


def _keys(patterns: Iterable[tuple[str, re.Pattern[str]]], method: str, path: str, original_name: str) -> list[str]:
    """The keys that apply to an endpoint, from the weakest to the strongest."""
    label = f"{method} {path}"
    matching = [key for key, pattern in patterns if pattern.match(label if " " in key else original_name)]
    return [*matching, label, original_name]


@lru_cache(maxsize=64)
def _patterns(keys: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    """The keys with a `*`, from the weakest to the strongest: by how much of a path or name they spell out."""

    def strength(key: str) -> tuple[int, int, str]:
        return len(key.split(" ", 1)[-1].replace("*", "")), len(key.replace("*", "")), key

    starred = sorted((key for key in keys if "*" in key), key=strength)
    # Paths hold `?` and `[`, which must not be wildcards.
    return [(key, re.compile(translate(re.sub(r"[?[]", r"[\g<0>]", key)))) for key in starred]


def _sent_as(body: Body, media_type: str) -> Body:
    """With the schema that the document gives for that media type, else with its preferred one."""
    choices = body.choices or [body]
    chosen = next((choice for choice in choices if essence(choice.media_type) == essence(media_type)), choices[0])
    return replace(chosen, media_type=media_type, description=body.description)

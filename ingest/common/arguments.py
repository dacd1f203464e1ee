"""An operation's parameters become a tool's arguments, whatever the dialect."""

import re
from collections import Counter

from msgspec.structs import replace

from ingest.common.findings import Findings
from ingest.common.values import Path
from ingest.model import Parameter, Security, SecurityScheme

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
TRANSPORT_HEADERS = frozenset({"content-length", "host", "connection", "transfer-encoding", "accept-encoding"})
"""Set by the HTTP client, which a caller's value could only confuse."""
RESERVED_HEADERS = frozenset({"accept", "content-type", "authorization"})
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
METHODS = frozenset({"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"})
"""The keys of a path item that hold an operation."""
METHOD = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")

# RFC 6570's `{?page,size}` lists query parameters.
QUERY_EXPRESSION = re.compile(r"\{[?&][^{}]*\}")
_LISTED_NAME = re.compile(r"[\w.-]+")
# `{+name}`, `{*rest}`, `{proxy+}` and `{name=shelves/*}` stand for several segments.
_SPANS_SEGMENTS = re.compile(r"^[+*]|[+*]$|^[^=]*=.*/")


def key_of(name: str, location: str) -> tuple[str, str]:
    return name.lower() if location == "header" else name, location


def match_placeholders(path: str, declared: list[Parameter], findings: Findings, at: Path) -> list[Parameter]:
    """A path parameter for each placeholder, under the placeholder's name, and then the other parameters.

    A placeholder in the key's query may stand for a query parameter instead, which can then be optional.
    """

    def warn(message: str) -> None:
        findings.add("warning", at, message, "path_mismatch")

    route, _, query = QUERY_EXPRESSION.sub("", path).partition("#")[0].partition("?")
    in_route = PLACEHOLDER.findall(route)
    placeholders = dict.fromkeys(in_route + PLACEHOLDER.findall(query))
    unused = {parameter.name: parameter for parameter in declared if parameter.location == "path"}
    others = {(p.name, p.location): p for p in declared if p.location != "path"}
    strays = {_bare(name): name for name in reversed(unused) if name not in placeholders}
    matched = []
    for name in placeholders:
        parameter = unused.pop(name, None)
        if parameter is None and name not in in_route and (name, "query") in others:
            continue
        if parameter is None:
            near = strays.pop(_bare(name), None)
            if near is None:
                warn(f"The placeholder {{{name}}} is not declared as a path parameter. It is read as a string.")
                parameter = Parameter(name, "path", name, "simple", False, {"type": "string"})
            else:
                warn(f"The path parameter {near!r} is taken to be the placeholder {{{name}}}.")
                parameter = unused.pop(near)
        spans = parameter.spans_segments or bool(_SPANS_SEGMENTS.search(name))
        matched.append(replace(parameter, name=name, argument=name, required=True, spans_segments=spans))
    for name in _LISTED_NAME.findall(",".join(QUERY_EXPRESSION.findall(path))):
        listed = unused.pop(name, None) or Parameter(name, "query", name, "form", True, {"type": "string"})
        others.setdefault((name, "query"), replace(listed, location="query", style="form", explode=True))
    for name in unused:
        warn(f"The path parameter {name!r} is not in the path, so it is dropped.")
    return [*matched, *others.values()]


def credential_keys(security: Security, schemes: dict[str, SecurityScheme]) -> set[tuple[str, str]]:
    """The name and location of each value that the requirement's schemes supply."""
    named = (schemes[name] for alternative in security for name in alternative if name in schemes)
    return {key_of(scheme.name or "Authorization", scheme.location or "header") for scheme in named}


def without_credentials(parameters: list[Parameter], supplied: set[tuple[str, str]]) -> list[Parameter]:
    return [each for each in parameters if key_of(each.name, each.location) not in supplied] if supplied else parameters


def name_arguments(parameters: list[Parameter]) -> list[Parameter]:
    """Write `<location>.<name>` where the name alone would be ambiguous."""
    names = [parameter.name for parameter in parameters]
    if len(set(names)) == len(names) and "body" not in names and {".", "~"}.isdisjoint("".join(names)):
        return parameters
    uses = Counter(names)
    qualified = {f"{parameter.location}.{parameter.name}" for parameter in parameters}
    return [
        replace(p, argument=f"{p.location}.{p.name}")
        if uses[p.name] > 1 or p.name == "body" or p.name.startswith("~") or p.name in qualified
        else p
        for p in parameters
    ]


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", re.split("[:=]", name)[0]).lower()

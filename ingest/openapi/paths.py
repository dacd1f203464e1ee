"""Path keys as routers write them: `/pets/:id`, `/pets/<int:id>`, `/pets/{id:[0-9]{4}}`."""

import re
from collections.abc import Container

from msgspec import Struct

_MAX_LENGTH = 1000
"""Of a key or a pattern that is searched, since a search can take the square of its length."""
_NAME = r"[A-Za-z_]\w*+"
_DASHED_NAME = r"[A-Za-z_][\w.-]*+"
_IN_PARENTHESES = r"(?:\\.|[^()\\]|\([^()]*+\))*+"
_PLACEHOLDER = re.compile(
    "|".join(
        (
            rf"\{{\{{(?P<doubled>{_DASHED_NAME})\}}\}}",
            rf"\{{ *+(?P<braced>{_DASHED_NAME}) *+(?::(?P<braced_rule>(?:[^{{}}]|\{{[^{{}}]*+\}})*+)|\??)\}}",
            r"\{[^{}]*+\}",
            rf"\(\?P?<(?P<group>{_NAME})>(?P<group_rule>{_IN_PARENTHESES})\)",
            rf"<(?:(?P<angled_rule>\w++):)?(?P<angled>{_NAME})>",
            rf":(?P<colon>{_NAME})(?P<tail>(?:-\w++)*+)(?:\((?P<colon_rule>{_IN_PARENTHESES})\))?(?:\?(?=/|$))?",
            rf"(?<=/)\*(?P<star>{_NAME})$",
        )
    )
)
_ROUTER_SYNTAX = re.compile(r"[:<*? ]|\{\{")
"""A key without any of this has only plain placeholders."""
_ANY_TEXT = re.compile(r"path|\.[*+]\??|\*+")
_CLASS = re.compile(r"\[(?:\\.|[^\[\]\\])*+\]")
_OPTIONAL_GROUP = re.compile(r"\([^()]*+\)(?:[?*]|\{0)|/[?*]")


class Template(Struct):
    path: str
    """With each placeholder as `{name}`."""
    spanning: set[str]
    """The placeholders that stand for several segments."""


def read_template(key: str, declared: Container[str]) -> Template:
    """`declared` has the names of the operation's path parameters."""
    spanning = set()

    def plain(found: re.Match[str]) -> str:
        form = next((form for form in ("doubled", "braced", "group", "angled", "colon", "star") if found[form]), None)
        if form is None or (form == "braced" and found[0][1:-1] in declared):
            return found[0]
        name, rest = found[form], ""
        if form == "colon":
            is_dashed = name + found["tail"] in declared or name not in declared
            name, rest = (name + found["tail"], "") if is_dashed else (name, found["tail"])
        # `/pets:search` is a custom method, and `/*all` may mean just that.
        is_segment = form == "colon" and key[found.start() - 1 : found.start()] == "/"
        is_custom_method = form == "colon" and f"{{{name}}}" in key
        if form in ("colon", "star") and (is_custom_method or not (name in declared or is_segment)):
            return found[0]
        rule = found.groupdict().get(f"{form}_rule") or ""
        if form == "star" or _ANY_TEXT.fullmatch(rule.strip()) or demands_slash(rule):
            spanning.add(name)
        return f"{{{name}}}{rest}"

    path = _PLACEHOLDER.sub(plain, key) if len(key) <= _MAX_LENGTH and _ROUTER_SYNTAX.search(key) else key
    # With no slash before it, the value is itself a path: `{pet_href}toys/`.
    if leading := re.match(r"\{([^{}?&]+)\}", path):
        spanning.add(leading[1])
    return Template(path, spanning)


def demands_slash(pattern: str) -> bool:
    """Whether a pattern describes a resource's path, as `shelves/[^/]+` does.

    One with a colon describes a URL or an ARN, which is sent as one segment.
    """
    if "/" not in pattern or len(pattern) > _MAX_LENGTH:
        return False
    literal = _OPTIONAL_GROUP.sub("", _CLASS.sub("x", pattern)).replace("(?:", "(")
    choices = re.sub(r"\([^()/]*+\)", "x", literal).split("|")
    return ":" not in literal and "(?" not in literal and all("/" in choice for choice in choices)

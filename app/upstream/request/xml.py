"""XML from a JSON value and its schema's `xml` hints."""

import re
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from app.core.errors import invalid
from app.upstream.request.shapes import Shaped
from app.upstream.request.styles import as_text

# The NameStartChar and NameChar of XML 1.0, without the colon, which may only follow a prefix.
NAME_START = (
    r"A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f\u2c00-\u2fef"
    r"\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd\U00010000-\U000effff"
)
LOCAL_NAME = rf"[{NAME_START}][{NAME_START}0-9.\-\xb7\u0300-\u036f\u203f\u2040]*"
NAME = re.compile(f"{LOCAL_NAME}(?::{LOCAL_NAME})?")
FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
NIL = {"xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance", "xsi:nil": "true"}

Attributes = dict[str, str]
Hints = dict[str, Any]


def write_xml(root: Shaped) -> str:
    hints = _hints(root)
    if hints.get("nodeType") == "none" and isinstance(root.value, dict) and len(root.value) == 1:
        return _content(root, "", {})
    if isinstance(root.value, list):
        # A document has one root, so an array is wrapped whatever its hints say.
        name = hints.get("name") or root.schema_name or "root"
        attributes = _namespace(hints)
        content = "".join(_node(item, item.schema_name or name, attributes) for item in root.items())
        return _tag(_qualified(name, hints), attributes, content)
    return _element(root, root.schema_name or "root", hints)


def _hints(node: Shaped) -> Hints:
    hints: Hints = {}
    for part in reversed(node.parts):
        if isinstance(part.get("xml"), dict):
            hints |= part["xml"]
    return hints


def _node_type(node: Shaped, hints: Hints) -> Any:
    if "nodeType" in hints:
        return hints["nodeType"]
    if hints.get("attribute"):
        return "attribute"
    return "none" if isinstance(node.value, list) and not hints.get("wrapped") else "element"


def _node(node: Shaped, name: str, parent: Attributes) -> str:
    """What the node adds to its parent's content. An attribute goes into `parent` instead."""
    hints = _hints(node)
    match _node_type(node, hints):
        case "attribute":
            if node.value is not None:
                if hints.get("prefix"):
                    parent |= _namespace(hints)
                words = node.value if isinstance(node.value, list) else [node.value]
                parent[_qualified(hints.get("name") or name, hints)] = " ".join(map(as_text, words))
            return ""
        case "cdata":
            return "<![CDATA[" + _checked(as_text(node.value)).replace("]]>", "]]]]><![CDATA[>") + "]]>"
        case "text" | "none":
            return _content(node, name, parent)
        case _:
            return _element(node, name, hints)


def _element(node: Shaped, name: str, hints: Hints) -> str:
    name = hints.get("name") or name
    attributes = _namespace(hints) | (NIL if node.value is None else {})
    content = _content(node, name, attributes)
    return _tag(_qualified(name, hints), attributes, content)


def _content(node: Shaped, name: str, attributes: Attributes) -> str:
    if isinstance(node.value, list):
        return "".join(_node(item, name, attributes) for item in node.items())
    if isinstance(node.value, dict):
        return "".join(_node(member, key, attributes) for key, member in _in_schema_order(node))
    # A parser would read a bare carriage return as a line feed.
    return escape(_checked(as_text(node.value)), {"\r": "&#13;"})


def _in_schema_order(node: Shaped) -> list[tuple[str, Shaped]]:
    """Order matters to a server that checks against an XML Schema sequence."""
    members = dict(node.members())
    declared = [name for part in node.parts for name in part.get("properties", ()) if name in members]
    return [(name, members[name]) for name in dict.fromkeys([*declared, *members])]


def _tag(name: str, attributes: Attributes, content: str) -> str:
    written = "".join(f" {_name(key)}={quoteattr(_checked(text))}" for key, text in attributes.items())
    return f"<{_name(name)}{written}>{content}</{name}>"


def _namespace(hints: Hints) -> Attributes:
    if not hints.get("namespace"):
        return {}
    return {f"xmlns:{hints['prefix']}" if hints.get("prefix") else "xmlns": str(hints["namespace"])}


def _qualified(name: str, hints: Hints) -> str:
    return f"{hints['prefix']}:{name}" if hints.get("prefix") else str(name)


def _name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise invalid(f"{name[:100]!r} cannot be an XML name. Rename it, or give the body as a string of XML.")
    return name


def _checked(text: str) -> str:
    if found := FORBIDDEN.search(text):
        raise invalid(f"XML cannot hold the character U+{ord(found[0]):04X}. Remove it from the body.")
    return text

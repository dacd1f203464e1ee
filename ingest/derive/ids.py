"""Row ids, by swag2mcp's recipes, so that they survive a re-upload and a move from swag2mcp."""

from hashlib import md5


def _id(*parts: str) -> str:
    text = ":".join(map(str.strip, parts)).replace("/", "_").replace(" ", "_")
    # swag2mcp lower-cases one character at a time. `str.lower` differs from that on these two letters.
    text = text.replace("İ", "i").replace("Σ", "σ").lower()
    return md5(text.encode(), usedforsecurity=False).hexdigest()


def spec_id(domain: str) -> str:
    return _id(domain)


def collection_id(spec_id: str, name: str) -> str:
    return _id(spec_id, name)


def tag_id(spec_id: str, collection_id: str, title: str) -> str:
    return _id(spec_id, collection_id, title)


def endpoint_id(spec_id: str, collection_id: str, method: str, path: str, operation_id: str = "") -> str:
    return _id(spec_id, collection_id, method, path, operation_id)

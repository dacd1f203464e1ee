"""Refusals of uploads that are too large in some way."""

from ingest.rows import IngestError, Limits


class OverLimit(IngestError):
    """Unlike a flaw, this refuses the whole upload even when it is found in a referenced file."""


def over_limit(what: str, limits: Limits, setting: str) -> OverLimit:
    variable, limit = f"SPECBRIDGE_{setting.upper()}", getattr(limits, setting)
    message = f"{what}: the limit is {variable}={limit}. Reduce it, or raise that setting."
    return OverLimit(message, "over_limit", setting=variable, limit=limit)


def too_deep(limits: Limits) -> OverLimit:
    return over_limit("The document is nested too deeply", limits, "max_nesting")


def check_expansion(what: str, expanded: int, written: int, limits: Limits) -> None:
    """Refuse text that repeats its parts so often that nothing could walk the result."""
    if expanded > written * limits.max_alias_expansion:
        raise over_limit(f"{what} expand it too many times over", limits, "max_alias_expansion")
    if expanded > limits.max_unpacked_bytes:
        raise over_limit(f"{what} expand it to too many bytes", limits, "max_unpacked_bytes")

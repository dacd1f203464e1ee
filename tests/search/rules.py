from app.core.rules import Rule


def rule(domain="*", collection="*", tag="*", tool="*", effects=None):
    """A rule for endpoints."""
    return Rule(("apis", domain, collection, tag, tool), None if effects is None else tuple(sorted(effects)))

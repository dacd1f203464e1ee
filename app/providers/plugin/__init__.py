"""`tool` and `context` nodes that a plugin serves."""

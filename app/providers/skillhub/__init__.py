"""`skillhub` nodes: Agent Skills that are published, found and read."""

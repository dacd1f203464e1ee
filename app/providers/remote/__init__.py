"""`remote` nodes: the tree of another gateway."""

"""`http` nodes: tools that are declared by hand, each a method and a path."""

"""The HTTP entrances: the tree, the admin endpoint, MCP and the console."""

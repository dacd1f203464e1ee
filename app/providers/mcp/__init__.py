"""`mcp` nodes: the tools of an MCP server."""

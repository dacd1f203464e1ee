"""The catalog and its endpoints as MCP tools."""

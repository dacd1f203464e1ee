"""Moving from swag2mcp."""

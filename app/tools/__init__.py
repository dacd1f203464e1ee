"""The builtin tools, each declared once."""

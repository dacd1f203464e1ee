"""Runs a caller's Python in a sandbox whose only way out is a call of a tool."""

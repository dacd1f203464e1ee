"""The `specbridge` command."""

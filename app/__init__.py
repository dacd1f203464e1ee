"""The Specbridge service."""

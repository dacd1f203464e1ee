"""Compares two uploads of a collection."""

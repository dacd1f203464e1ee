"""`context` nodes: entries that are listed, read and written by path."""

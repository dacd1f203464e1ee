"""Credentials for upstream calls: which apply, how they are sent, and how their echoes are hidden."""

"""Connections to upstreams, and the guard on which addresses they may reach."""

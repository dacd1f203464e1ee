"""Calls that take more than one request and one reply: pages, waiting and streams."""

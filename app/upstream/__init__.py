"""Talking to the APIs that the catalog describes: requests, credentials, connections and replies."""

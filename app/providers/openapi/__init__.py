"""The uploaded APIs, as tools below `apis`."""

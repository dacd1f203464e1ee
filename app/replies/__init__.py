"""Reading a large stored reply piece by piece."""

"""What callers are shown of an operation, and what they may send to it."""

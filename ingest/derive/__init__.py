"""What is worked out from the operations: ids, tags, search words and prerequisites."""

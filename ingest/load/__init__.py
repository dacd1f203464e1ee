"""From an upload's bytes to one parsed document."""

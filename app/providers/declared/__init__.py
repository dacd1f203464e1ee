"""What the kinds of mount share: tools that a JSON Schema declares, and the way to their server."""

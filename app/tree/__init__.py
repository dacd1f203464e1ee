"""The tool-bridge tree: what is at each path, and how it is described."""

"""Files that callers store: keeping them, links to them, saving a reply as one, and sending one on."""

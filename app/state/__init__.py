"""What a process keeps in memory beside the catalog, and the change feed that keeps it fresh."""

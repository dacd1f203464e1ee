"""What an admin does to the catalog: uploads, settings, revisions and moving it whole."""

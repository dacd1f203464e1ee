"""What every layer shares: errors, wire conventions, access rules and the shapes of settings."""

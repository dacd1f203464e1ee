"""Shows an operation's schemas to a model, within a budget."""

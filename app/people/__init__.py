"""People: who they are, what they have granted, and their own accounts with APIs."""

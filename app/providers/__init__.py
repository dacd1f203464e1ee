"""The kinds of tool that are mounted in the tree."""

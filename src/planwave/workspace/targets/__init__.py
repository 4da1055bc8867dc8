"""Where work lands: the user's working tree, or a branch."""

"""Works out a project's settings, writes them, and tries them."""

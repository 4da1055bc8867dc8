"""Git snapshots, private workspaces, landing, and the processes that run in them."""

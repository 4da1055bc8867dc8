"""All the work with git: snapshots, workspaces, merging, landing and commits."""

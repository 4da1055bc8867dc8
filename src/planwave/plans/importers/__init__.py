"""Turns another tool's task graph into a Markdown plan."""

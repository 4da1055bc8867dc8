"""planwave's own agent: the tools that a model may call, and the loop that lets it."""

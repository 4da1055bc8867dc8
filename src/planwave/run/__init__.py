"""A run: the loop, its attempts, their judgement, the journal and the summary."""

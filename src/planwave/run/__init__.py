"""Connects the state machine to the plan, the journal and the steps."""

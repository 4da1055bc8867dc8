"""Attempts on other machines: Temporal says who does them, and git carries the data."""

"""Performs the steps of an attempt: here, or on a worker."""

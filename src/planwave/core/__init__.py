"""Decides what a run does next. It uses no file, clock, thread or process."""

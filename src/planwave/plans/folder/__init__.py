"""Reads and writes a task folder, which holds one JSON file for each task."""

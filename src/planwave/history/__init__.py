"""Stores runs, and reads them back."""

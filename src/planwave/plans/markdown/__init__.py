"""The Markdown plan: a reader that keeps every byte, and a writer that changes few."""

"""The reports: an HTML page with no script and nothing to fetch, and a text in Markdown."""

"""Plans on disk: reading them, checking them and editing them in place."""

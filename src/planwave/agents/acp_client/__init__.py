"""The process that stands between planwave and an agent that speaks the Agent Client Protocol."""

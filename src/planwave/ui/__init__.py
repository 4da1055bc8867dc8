"""The interfaces for people and models: commands, views, the report, the MCP server and chat."""

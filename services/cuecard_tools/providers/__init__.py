"""The sources of tools: built in, HTTP and MCP."""

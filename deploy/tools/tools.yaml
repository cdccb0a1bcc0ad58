# Compose gives this file to the tools service; docs/tools.md explains it.
mcp: {}
http: {}

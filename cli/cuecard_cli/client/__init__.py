"""REST and WebSocket clients for a running server."""

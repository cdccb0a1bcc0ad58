"""WebSocket clients that generate and time conversations."""

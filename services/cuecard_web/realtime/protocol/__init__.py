"""The events of the Realtime WebSocket."""

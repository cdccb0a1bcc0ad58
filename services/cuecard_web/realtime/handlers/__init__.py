"""Translate between WebSocket events and bus messages."""

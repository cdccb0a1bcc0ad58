"""The web service, the only public entry point: the WebSocket, the REST API and the pages."""

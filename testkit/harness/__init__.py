"""Starts servers, services and whole deployments."""

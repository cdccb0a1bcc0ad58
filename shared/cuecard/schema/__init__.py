"""Schemas and the loader for the YAML files that users write."""

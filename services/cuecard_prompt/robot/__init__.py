"""The dialogue about a robot's task."""

"""A robot's places, objects and skills."""

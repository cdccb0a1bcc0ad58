"""Occupancy grids, path planning and route following."""

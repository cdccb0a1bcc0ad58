"""A simulated differential-drive robot."""

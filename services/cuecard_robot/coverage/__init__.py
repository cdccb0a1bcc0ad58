"""Coverage path planning: visiting all the free space that a robot can reach."""

"""Leases, presence and discovery, which coordinate the replicas of a service."""

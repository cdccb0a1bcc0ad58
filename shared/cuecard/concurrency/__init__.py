"""Task, subprocess, timeout and rate-limit helpers."""

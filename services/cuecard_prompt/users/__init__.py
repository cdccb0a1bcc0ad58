"""What outlasts a visit: profiles, summaries, progress and results."""

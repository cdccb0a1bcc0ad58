"""A robot skill that logs each of its calls to a file."""

from pathlib import Path

CHIME_LOG_FILE = "chimes.txt"


def chime(bell: str) -> None:
    """Append `bell` to the log in the working directory, which is the run's output directory."""
    with Path(CHIME_LOG_FILE).open("a") as log_file:
        print(bell, file=log_file)

"""Runs the `cuecard` command as `python -m cuecard_cli`."""

from cuecard_cli.main import main

main()

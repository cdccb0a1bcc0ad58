"""Calls a service's health probes directly."""

import asyncio

from cuecard.errors import CuecardError


async def get_failures(checks):
    """Return the message of each failing check, by its name."""
    failures = {}
    for check in checks:
        try:
            await check.probe()
        except CuecardError as error:
            failures[check.name] = str(error)
    return failures


async def wait_for_failures(checks, expected_names):
    async with asyncio.timeout(60):
        while set(failures := await get_failures(checks)) != set(expected_names):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return failures

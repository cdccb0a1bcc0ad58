"""Changes scenarios as an external publisher does, with only a plain NATS client."""

import asyncio
import json
from contextlib import asynccontextmanager

import nats


@asynccontextmanager
async def connect_operator(nats_url):
    """Yield a function that publishes a change, and returns the outcome and the response."""
    responses = asyncio.Queue()
    async with await nats.connect(nats_url) as connection:
        for outcome in ("changed", "rejected"):
            await connection.subscribe(f"cuecard.scenario.{outcome}", cb=responses.put)

        async def publish_change(payload):
            data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
            await connection.publish("cuecard.scenario.change", data)
            response = await asyncio.wait_for(responses.get(), 30)
            return response.subject.rpartition(".")[2], json.loads(response.data)

        yield publish_change

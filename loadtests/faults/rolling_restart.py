"""Replaces each service's replica, starting the new one first, while several clients converse."""

import asyncio
from contextlib import AsyncExitStack
from itertools import count

from cuecard.concurrency.tasks import open_task_group
from loadtests.faults.deployment import Deployment
from loadtests.faults.injection import stop_replica
from loadtests.faults.invariants import ExperimentResult, check_history
from testkit.clients.conversation_client import ConversationClient, open_conversation_client
from testkit.harness.cluster import SERVICE_NAMES

CLIENT_COUNT = 4
PAUSE_SECONDS = 1.5


async def run_rolling_restart(
    deployment: Deployment, result: ExperimentResult, *, in_parallel: bool
) -> None:
    """Restart all services. `in_parallel` saves time by starting all new replicas at once."""
    restart_complete, unanswered = asyncio.Event(), list[str]()

    async def run_conversation(client: ConversationClient, first_index: int) -> None:
        """Run turns until the restart is complete, then one more text and voice turn each."""
        final_turn_count = 0
        for index in count(first_index):
            is_last, is_spoken = restart_complete.is_set(), index % 2
            turn = (
                client.run_voice_turn(next(deployment.clips))
                if is_spoken
                else client.run_text_turn(f"Typed {index}")
            )
            if not (exchange := await turn).is_answered:
                unanswered.append(f"{'spoken' if is_spoken else 'typed'}: {exchange}")
                result.require(not is_last, "a conversation did not continue")
            if (final_turn_count := final_turn_count + is_last) == 2:
                return
            await check_history(deployment, client, result)
            del client.completed_exchanges[:-3]  # The server truncates older history.
            await asyncio.sleep(PAUSE_SECONDS)

    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(open_conversation_client(deployment.url, avatar="true"))
            for _ in range(CLIENT_COUNT)
        ]
        session_ids = [client.session_id for client in clients]
        async with open_task_group() as tasks:
            for index, client in enumerate(clients):
                tasks.create_task(run_conversation(client, index))
            for services in (
                [SERVICE_NAMES] if in_parallel else [(service,) for service in SERVICE_NAMES]
            ):
                await asyncio.to_thread(deployment.cluster.start_replicas, *services)
                for service in services:
                    exit_code = await stop_replica(deployment.cluster.get_replicas(service)[0])
                    result.require(exit_code == 0, f"{service} exited with {exit_code}")
            restart_complete.set()
        for client, session_id in zip(clients, session_ids, strict=True):
            result.require(client.session_id == session_id, "a conversation was dropped")
            await check_history(deployment, client, result)
    result.measurements |= {
        "clients": CLIENT_COUNT,
        "replies": sum(client.event_counts["response.done"] for client in clients),
        "resumptions": sum(client.event_counts["session.created"] - 1 for client in clients),
        "turns_to_repeat": unanswered,
        "error_events": [error for client in clients for error in client.errors],
    }

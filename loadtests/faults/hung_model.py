"""Freezes or kills a real llama.cpp process under `cuecard serve gateway`."""

import asyncio
import signal
import time

from cuecard.language.locale import get_locale
from loadtests.faults.deployment import WAIT_TIMEOUT_SECONDS, Deployment
from loadtests.faults.injection import stop_replica
from loadtests.faults.invariants import ExperimentResult, check_history
from testkit.clients.conversation_client import ConversationClient, open_conversation_client
from testkit.harness.cluster import CUECARD_COMMAND, ReplicaProcess
from testkit.harness.processes import find_llama_processes

MODEL_FAULTS = {"llm-kill": signal.SIGKILL, "llm-freeze": signal.SIGSTOP}
MODEL_SETTINGS = {"llm_model": "HuggingFaceTB/SmolLM2-135M-Instruct", "reply_tokens": 20}
FILLER_LINE = get_locale("en").lines["waiting"][0]
SILENCE_TARGET_SECONDS = 5
RECOVERY_TARGET_SECONDS = 10
"""There is no standby, so this includes reloading the model and speaking the `fault` line."""


async def run_model_experiment(
    deployment: Deployment, signal_number: signal.Signals, result: ExperimentResult
) -> None:
    """Replace the gateway with one on real models for the duration of the experiment."""
    cluster = deployment.cluster
    for replica in cluster.get_replicas("gateway"):
        await stop_replica(replica)
    try:
        await asyncio.to_thread(
            cluster.start_replicas,
            "gateway",
            command=(*CUECARD_COMMAND, "serve"),
            settings=MODEL_SETTINGS,
        )
        async with open_conversation_client(
            deployment.url, timeout_seconds=WAIT_TIMEOUT_SECONDS
        ) as client:
            await _inject_fault(cluster.get_replicas("gateway")[0], client, signal_number, result)
            for exchange in client.completed_exchanges:  # The history excludes fillers.
                exchange.reply = (exchange.reply or "").replace(FILLER_LINE, "").strip()
            await check_history(deployment, client, result)
    finally:
        for replica in cluster.get_replicas("gateway"):
            await stop_replica(replica)
        await asyncio.to_thread(cluster.start_replicas, "gateway")


async def _inject_fault(
    gateway: ReplicaProcess,
    client: ConversationClient,
    signal_number: signal.Signals,
    result: ExperimentResult,
) -> None:
    first_exchange = await client.run_text_turn("Typed before the fault")
    result.require(first_exchange.reply, "the turn before the fault had no reply")
    (llama_process,) = find_llama_processes(gateway.child.process.pid)
    llama_process.send_signal(signal_number)
    fault_at = time.monotonic()
    exchange = await client.run_text_turn("Typed just after the fault")
    result.require(exchange.is_lost, "the turn did not end with the fault line")
    result.require(exchange.first_audio_at, "the turn had no audio")
    result.measurements["last_words"] = client.last_reply_text
    if exchange.silence_ended_at:
        result.silence_seconds = round(exchange.silence_ended_at - fault_at, 2)

    attempt_count = 0
    while exchange.reply is None and time.monotonic() < fault_at + WAIT_TIMEOUT_SECONDS:
        attempt_count += 1
        exchange = await client.run_text_turn(f"Typed after the fault, try {attempt_count}")
    result.require(exchange.reply, "no typed turn was answered after the fault")
    result.require(not llama_process.is_running(), "the old llama.cpp process is still running")
    result.require(gateway.child.process.poll() is None, "the gateway exited")
    if exchange.reply and exchange.first_audio_at:
        result.seconds = round(exchange.first_audio_at - fault_at, 2)

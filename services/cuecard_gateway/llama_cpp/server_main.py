"""Entry point of the llama.cpp server process.

It reads its arguments as JSON from stdin, prints its address, and exits when its parent does.
"""

import json
import os
import sys
from contextlib import suppress

import xllamacpp

TEMPLATE_TOKENS = 64
PROMPT_CACHE_MIB = 512
BATCH_TOKENS = 32
NICENESS = 10


def serve(
    model_path: str,
    model_tag: str,
    api_key: str,
    host: str,
    port: int,
    slot_count: int,
    context_tokens: int,
    thread_count: int,
) -> None:
    options = xllamacpp.CommonParams()
    options.model.path = model_path
    options.hostnames, options.port, options.api_keys = [host], port, [api_key]
    options.ui = options.endpoint_slots = False
    options.verbosity = 1  # Errors only.

    options.n_parallel = slot_count
    options.n_ctx = (context_tokens + TEMPLATE_TOKENS) * slot_count
    options.cache_ram_mib = PROMPT_CACHE_MIB
    # Matching could leak one conversation's prompt into another's reply; see `slot_allocator.py`.
    options.slot_prompt_similarity, options.model_tags = 0, {model_tag}
    # A batch cannot be interrupted, and a live turn must not wait long behind a summary.
    options.n_batch = options.n_ubatch = BATCH_TOKENS
    # On a CPU, flash attention makes each token of history cost four times as much.
    options.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    options.cpuparams.n_threads = options.cpuparams_batch.n_threads = thread_count
    # The weights are repacked for the CPU, so mapping the file would hold them twice.
    options.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    options.fit_params = False

    os.nice(NICENESS)  # Whisper and Piper take priority, since the user is waiting on them.
    server = xllamacpp.Server(options)
    with suppress(BrokenPipeError):  # The parent has stopped waiting.
        print(f"\nlistening at {server.listening_address}/v1", flush=True)
        sys.stdin.read()
    os._exit(0)  # A graceful shutdown would wait for the server's clients.


if __name__ == "__main__":
    try:
        serve(**json.loads(sys.stdin.readline()))
    except (RuntimeError, ValueError) as error:
        sys.exit(f"llama.cpp: {error}")

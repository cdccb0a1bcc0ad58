"""The `cuecard up` and `cuecard serve` commands."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from typing import NoReturn

from cuecard.cluster.instance_lock import lock_data_directory
from cuecard.errors import CuecardError
from cuecard.observability.logging import configure_logging, log
from cuecard.runtime.context import ServiceFactory
from cuecard.runtime.runner import run_services
from cuecard.settings import Settings, load_settings
from cuecard_cli.output import print_notice


def serve_all(names: Sequence[str], port: int) -> None:
    # There is no other replica for conversations to move to, so there is nothing to wait for.
    settings = load_settings().model_copy(update={"drain_seconds": 0})
    data_directory = settings.data_dir.expanduser()
    with nullcontext() if settings.redis_url else lock_data_directory(data_directory):
        services = _load_services(names, settings)
        _run_and_exit(
            services, settings, port, lambda url: print(f"Cuecard is ready at {url}", flush=True)
        )


def serve_one(name: str, port: int) -> None:
    settings = load_settings()
    if not (settings.nats_url and settings.redis_url):
        raise CuecardError(
            "A service on its own needs CUECARD_NATS_URL and CUECARD_REDIS_URL. "
            "`cuecard up` runs them all with neither."
        )
    _run_and_exit(
        _load_services([name], settings),
        settings,
        port,
        lambda url: log.info("ready", service=name, url=url),
    )


def _run_and_exit(
    services: Sequence[ServiceFactory],
    settings: Settings,
    port: int,
    on_ready: Callable[[str], None],
) -> NoReturn:
    exit_code = 0
    try:
        run_services(services, settings, port, on_ready)
    except CuecardError as error:
        print_notice(f"Error: {error}")
        exit_code = 1
    # All is closed by now, but a model may still be loading. Python's own exit would wait for a
    # download, or abort inside native code.
    os._exit(exit_code)


def _load_services(names: Sequence[str], settings: Settings) -> list[ServiceFactory]:
    configure_logging(settings)
    extra_arguments = {}
    if "gateway" in names and settings.needs_cascade and not settings.llm_url:
        from cuecard_gateway.llama_cpp.server_process import start_llama_server_in_thread

        # Loading takes as long as the remaining imports and needs one core, so overlap them.
        extra_arguments["gateway"] = {"llama_server_future": start_llama_server_in_thread(settings)}
    factories = {name: import_module(f"cuecard_{name}.service").serve for name in names}
    return [
        partial(factory, **extra_arguments.get(name, {})) for name, factory in factories.items()
    ]

"""Structured concurrency helpers: no task outlives the block that started it."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from typing import Any

type Job = Coroutine[Any, Any, object]
type TaskSpawner = Callable[[Job], asyncio.Task[object]]


@asynccontextmanager
async def open_task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Open a task group that raises its first error unwrapped, so callers can catch it by type."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        first_error = errors.exceptions[0]
        raise first_error from first_error.__cause__


@asynccontextmanager
async def run_in_background(*jobs: Job) -> AsyncIterator[list[asyncio.Task[object]]]:
    """Run `jobs` until the block exits. If one of them fails, the block raises its error."""
    async with open_task_group() as group:
        tasks = [group.create_task(job) for job in jobs]
        yield tasks
        for task in tasks:
            task.cancel()


@asynccontextmanager
async def open_task_spawner() -> AsyncIterator[TaskSpawner]:
    """Yield a function that starts background tasks, which are canceled when the block exits."""
    running_tasks: set[asyncio.Task[object]] = set()

    def spawn(job: Job) -> asyncio.Task[object]:
        running_tasks.add(task := group.create_task(job))
        task.add_done_callback(running_tasks.discard)
        return task

    async with open_task_group() as group:
        yield spawn
        for task in running_tasks:
            task.cancel()


@contextmanager
def preserve_cancellation() -> Iterator[None]:
    """Re-raise a cancellation that the block swallows, as nats-py does while it flushes."""
    task = asyncio.current_task()
    assert task
    cancel_count = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > cancel_count:
            raise asyncio.CancelledError


async def run_until_first_completes(*jobs: Job) -> None:
    """Run `jobs` concurrently, and cancel the others when one completes."""
    async with run_in_background(*jobs) as tasks:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)


async def run_in_daemon_thread[T](function: Callable[[], T]) -> T:
    """Run `function` like `asyncio.to_thread`, but without delaying the exit of the process."""
    return await asyncio.wrap_future(start_in_daemon_thread(function))


def start_in_daemon_thread[T](function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future

"""The executor on a dask.distributed cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import distributed

from gigactf.errors import ClusterError
from gigactf.pipeline.executor import Executor, Job, attempt
from gigactf.pipeline.progress import Progress

TASKS_PER_THREAD = 4


@contextmanager
def open_client(scheduler: Any) -> Iterator[distributed.Client | None]:
    if scheduler is None:
        try:
            scheduler = distributed.default_client()
        except ValueError:
            scheduler = None
    if not isinstance(scheduler, str):
        yield scheduler
        return
    where = (
        {"address": scheduler}
        if ":" in scheduler and not scheduler.endswith(".json")
        else {"scheduler_file": scheduler}
    )
    try:
        client = distributed.Client(**where, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise ClusterError(f"{scheduler}: cannot reach the Dask scheduler ({error}); check the address") from None
    with client:
        yield client


class ClusterExecutor(Executor):
    def __init__(self, client: distributed.Client) -> None:
        super().__init__(max(sum(client.nthreads().values()), 1))
        self.client = client

    def _run(self, jobs: Sequence[Job], shared: Any, progress: Progress) -> list[Any]:
        # A task's result, unlike scattered data, is computed again if its worker dies.
        common = self.client.submit(_identity, shared, pure=False)
        outcomes: list[Any] = [None] * len(jobs)
        numbers: dict[Any, int] = {}
        running = distributed.as_completed()
        limit = TASKS_PER_THREAD * max(sum(self.client.nthreads().values()), 1)

        def collect() -> None:
            future = next(running)
            if future.key in numbers:
                outcomes[numbers.pop(future.key)] = future.result()
            else:
                progress.advance()

        for number, job in enumerate(jobs):
            parts = []
            for task in job.tasks:
                while running.count() >= limit:
                    collect()
                parts.append(self.client.submit(attempt, task, common, pure=False))
                running.add(parts[-1])
            last = self.client.submit(attempt, job.finish, common, parts, pure=False)
            numbers[last.key] = number
            running.add(last)
        while running.count():
            collect()
        return outcomes


def _identity(value: Any) -> Any:
    return value

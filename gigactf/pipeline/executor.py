"""Run tasks through Dask, on threads or on a cluster."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from gigactf import storage
from gigactf.errors import GigactfError
from gigactf.pipeline.progress import Progress
from gigactf.pipeline.threads import Threads

Task = Callable[[Any], Any]  # takes what all tasks share, such as the model


class Job(NamedTuple):
    """Tasks that may run in any order, or twice, and then one that takes the shared value and their results."""

    tasks: Sequence[Task]
    finish: Callable[[Any, list[Any]], Any] | None = None


def attempt(task: Callable[..., Any], *arguments: Any) -> Any:
    """A task's result, or its error as a value, so that one bad image does not stop the others."""
    try:
        return task(*arguments)
    except GigactfError as error:
        return type(error)(*error.args)  # without the frames that it came through, and their pixels
    except OSError as error:
        return storage.failure(str(error.filename or "a file"), "use it", error)
    except MemoryError:
        return GigactfError("out of memory; try again with fewer --workers, or with more memory for each")


def core_count() -> int:
    """The cores that this process may use: its affinity and its container's quota count."""
    from dask.system import cpu_count

    return cpu_count()


class Executor:
    """Dask's threaded scheduler."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers, self.progress = workers or core_count(), Progress()

    def run(self, jobs: Sequence[Job], shared: Any = None, what: str = "") -> list[Any]:
        """What each job finishes with: by default the list of its results. A GigactfError ends its job, as that."""
        if what:
            self.progress.start(what, sum(len(job.tasks) for job in jobs))
        return self._run(jobs, shared, self.progress if what else Progress())

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any], what: str = "") -> list[Any]:
        """Like the builtin, but in parallel."""
        jobs = [Job([partial(_call, function, values)]) for values in zip(*arguments, strict=False)]
        return [raise_errors(results)[0] for results in self.run(jobs, None, what)]

    def _run(self, jobs: Sequence[Job], shared: Any, progress: Progress) -> list[Any]:
        import dask.threaded

        errors: dict[int, GigactfError] = {}

        def call(number: int, task: Callable[..., Any], *results: Any) -> Any:
            result = errors.get(number) or attempt(task, shared, *results)
            return errors.setdefault(number, result) if isinstance(result, GigactfError) else result

        graph: dict[Any, Any] = {}
        # Dask starts the greatest key first, and images are cheapest to read from the top.
        for number, job in enumerate(jobs):
            keys = [("task", -number, -position) for position in range(len(job.tasks))]
            graph |= {key: (partial(call, number, task),) for key, task in zip(keys, job.tasks, strict=True)}
            graph["finish", -number] = (partial(call, number, job.finish or _keep), keys)

        def after(key: tuple[Any, ...], *_: Any) -> None:
            progress.advance(key[0] == "task")

        with Threads(self.workers) as pool:
            wanted = [("finish", -number) for number in range(len(jobs))]
            return list(dask.threaded.get(graph, wanted, pool=pool, callbacks=[(None, None, None, after, None)]))


def raise_errors(outcome: Any) -> Any:
    if isinstance(outcome, GigactfError):
        raise outcome
    return outcome


def _keep(_: Any, results: list[Any]) -> list[Any]:
    return results


def _call(function: Callable[..., Any], values: tuple[Any, ...], _: Any) -> Any:
    return function(*values)


@contextmanager
def connect(workers: int | None = None, scheduler: Any = None) -> Iterator[Executor]:
    """The cluster at `scheduler` (an address, scheduler file, Client or Cluster), else the active one, else threads."""
    if workers is not None and scheduler is not None:
        raise GigactfError("workers are threads of this machine, and a scheduler has its own; give only one of them")
    if workers is not None and workers < 1:
        raise GigactfError(f"there must be at least one worker, not {workers}")
    with ExitStack() as stack:
        executor = Executor(workers)
        # A Client can only be active if its package is loaded, which takes a second.
        if scheduler is not None or (workers is None and "distributed" in sys.modules):
            from gigactf.pipeline.cluster import ClusterExecutor, open_client

            client = stack.enter_context(
                open_client(os.fspath(scheduler) if isinstance(scheduler, os.PathLike) else scheduler)
            )
            executor = executor if client is None else ClusterExecutor(client)
        stack.callback(executor.progress.close)
        yield executor

"""The executor on a dask.distributed cluster. Dask places, moves and repeats the tasks; here they are fed to it."""

from __future__ import annotations

import logging
import pickle
import re
import time
import uuid
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import cloudpickle
import distributed
from distributed.client import ClosedClientError

from gigactf.errors import ClusterError, GigactfError
from gigactf.pipeline.executor import Executor, Job, Task, raise_errors
from gigactf.pipeline.progress import Progress
from gigactf.pipeline.shipping import Packer, entry
from gigactf.shards import read_json
from gigactf.version import __version__

TASKS_PER_THREAD = 4  # in flight
BUNDLE = 16  # the most tasks of a job that go as one, since the scheduler's cost is by the piece
FILE_SECONDS = 5.0  # how long a scheduler file may take to appear
LOOK_SECONDS = 1.0  # how often the workers are counted


@contextmanager
def open_client(scheduler: Any) -> Iterator[distributed.Client | None]:
    """A client for an address, a scheduler file or a Cluster; or else the given or active one, which stays open."""
    if scheduler is None:
        with suppress(ValueError):
            scheduler = distributed.default_client()
    if scheduler is None or isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    if isinstance(scheduler, str) and not re.search(r"://|:\d+$", scheduler):
        scheduler = _address_in(scheduler)
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError, AssertionError) as error:
        tls = ", and the certificates in Dask's distributed.comm.tls settings" * str(scheduler).startswith("tls://")
        cause = " ".join(str(error).split())
        raise ClusterError(f"{scheduler}: cannot reach the Dask scheduler ({cause}); check the address{tls}") from None
    with _silenced("distributed.batched"), _silenced("distributed.client"), closing(client):
        yield client


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """If the scheduler dies, Dask logs tracebacks beside our own message."""
    log = logging.getLogger(name)
    disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = disabled


def _address_in(path: str) -> str:
    """A script may have only just started the scheduler. Dask itself would wait for the file for ever."""
    deadline = time.monotonic() + FILE_SECONDS
    while not (address := (read_json(path) or {}).get("address")) and time.monotonic() < deadline:
        time.sleep(0.1)
    if not address or not isinstance(address, str):
        raise ClusterError(
            f"{path}: no scheduler file is there; start 'dask scheduler --scheduler-file {path}' first, "
            "or give an address such as tcp://HOST:8786"
        )
    return address


class Step(NamedTuple):
    """What Dask sees as one task."""

    job: int
    first: int | None  # the position of `tasks` among the job's; None for its finish
    tasks: tuple[Task, ...]
    suspect: bool = False  # workers have died while they held it


class ClusterExecutor(Executor):
    def __init__(self, client: distributed.Client) -> None:
        super().__init__()
        self.client, self._entry = client, entry(__version__)
        self._address = client.scheduler.address if client.scheduler else "the Dask client"
        self._looked, self._waiting = 0.0, False
        with self._connected():
            self._look()
            # Before any output is touched. A worker that joins later is checked by its tasks.
            for answer in client.run(self._entry, on_error="ignore").values():
                self._check(answer)

    def _run(self, jobs: Sequence[Job], shared: Any, progress: Progress) -> list[Any]:
        outcomes: dict[int, Any] = {}
        results: list[dict[int, Any]] = [{} for _ in jobs]
        steps = deque(Step(n, first, (task,)) for n, job in enumerate(jobs) for first, task in enumerate(job.tasks))

        def finish_if_complete(number: int) -> None:
            tasks, finish = jobs[number]
            if len(results[number]) == len(tasks):
                values = [results[number].pop(position) for position in range(len(tasks))]
                if finish is None:
                    outcomes[number] = values
                else:
                    steps.appendleft(Step(number, None, (partial(_finish, finish, values),)))

        for number in range(len(jobs)):
            finish_if_complete(number)
        with self._connected(), closing(_Flight(self.client, self._entry, shared)) as flight:
            while steps or flight.steps:
                self._look()
                flight.submit(_take(steps, len(flight.steps), self.workers, outcomes))
                for step, answer in flight.collect():
                    self._check(answer)
                    if answer is None and not step.suspect:
                        steps.append(step._replace(suspect=True))
                        continue
                    values = _killer() if answer is None else pickle.loads(answer)
                    if isinstance(values, GigactfError):
                        outcomes.setdefault(step.job, values)
                    elif step.first is None:
                        outcomes[step.job] = values[0]
                    else:
                        progress.advance(len(values))
                        results[step.job].update(enumerate(values, step.first))
                        finish_if_complete(step.job)
        return [outcomes[number] for number in range(len(jobs))]

    def _look(self) -> None:
        """Follow the size of the cluster. One without workers still gets tasks, which make an adaptive one grow."""
        if self.client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._looked >= LOOK_SECONDS:
            threads = sum(self.client.nthreads().values())
            if not threads and not self._waiting:
                self.progress.say(f"Waiting for workers to join {self._address}")
            self.workers, self._waiting, self._looked = max(threads, 1), not threads, time.monotonic()

    def _check(self, answer: Any) -> None:
        if isinstance(answer, str):
            raise ClusterError(f"the Dask worker {answer}; install gigactf {__version__} on every worker")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (OSError, CancelledError, ClosedClientError):
            raise ClusterError(
                f"{self._address}: lost the Dask scheduler; start it again, and the same command continues"
            ) from None


def _take(steps: deque[Step], flying: int, threads: int, ended: Container[int]) -> list[Step]:
    """The steps to send now."""
    taken: list[Step] = []
    while steps and flying + len(taken) < TASKS_PER_THREAD * threads:
        # Dask blames a death on all that the worker held, so a suspect is tried again alone.
        if steps[0].suspect and (flying or taken):
            break
        step = steps.popleft()
        # Bundles shrink with the work that is left, so that all threads end together.
        for _ in range(min(BUNDLE, len(steps) // (2 * TASKS_PER_THREAD * threads)) - 1):
            if (
                step.first is not None
                and not steps[0].suspect
                and steps[0][:2] == (step.job, step.first + len(step.tasks))
            ):
                step = step._replace(tasks=step.tasks + steps.popleft().tasks)
        if step.job not in ended:
            taken.append(step)
    return taken


class _Flight:
    """The tasks of one run that the scheduler holds."""

    def __init__(self, client: distributed.Client, function: Callable[..., Any], shared: Any) -> None:
        self.steps: dict[distributed.Future, Step] = {}
        self._client, self._function, self._shared = client, function, cloudpickle.dumps(shared)
        # Keys of one name are a group, which Dask queues and hands out as workers come free.
        self._name, self._count = f"gigactf-{uuid.uuid4().hex}", 0
        self._placed: dict[int, tuple[Any, distributed.Future]] = {}
        self._done: SimpleQueue[distributed.Future] = SimpleQueue()

    def submit(self, steps: Sequence[Step]) -> None:
        """In one message, which costs the scheduler far less than one for each."""
        if not steps:
            return
        packers = [Packer(partial(_in_turn, step.tasks)) for step in steps]
        futures = self._client.map(
            self._function,
            [packer.packed for packer in packers],
            [self._place(self._shared)] * len(steps),
            [[self._place(array) for array in packer.arrays] for packer in packers],
            key=[(self._name, self._count + number) for number in range(len(steps))],
            pure=False,
        )
        self._count += len(steps)
        for future, step in zip(futures, steps, strict=True):
            self.steps[future] = step
            future.add_done_callback(self._done.put)

    def collect(self) -> list[tuple[Step, Any]]:
        """The steps that end within a moment, each with its worker's answer, or None if its workers died."""
        done = []
        with suppress(Empty):
            done.append(self._done.get(bool(self.steps), LOOK_SECONDS))
            while True:
                done.append(self._done.get_nowait())
        answers = self._fetch(done) if done else []
        return [(self.steps.pop(future), answer) for future, answer in zip(done, answers, strict=True)]

    def close(self) -> None:
        """Withdraw what is left, which would go on running on a client that stays open."""
        for future in [*self.steps, *(future for _, future in self._placed.values())]:
            future.release()

    def _fetch(self, futures: list[distributed.Future]) -> list[Any]:
        try:
            return self._client.gather(futures)
        except distributed.KilledWorker:
            return [None] if len(futures) == 1 else [self._fetch([future])[0] for future in futures]

    def _place(self, value: Any) -> distributed.Future:
        """Send a value once. A task's result, unlike scattered data, comes back if its worker dies."""
        if id(value) not in self._placed:
            future = self._client.submit(lambda kept: kept, value, key=f"gigactf-input-{uuid.uuid4().hex}")
            self._placed[id(value)] = value, future
        return self._placed[id(value)][1]


def _in_turn(tasks: Sequence[Task], shared: Any) -> list[Any]:
    return [raise_errors(task(shared)) for task in tasks]


def _finish(finish: Callable[[Any, list[Any]], Any], results: list[Any], shared: Any) -> Any:
    return finish(shared, results)


def _killer() -> ClusterError:
    return ClusterError("every worker that ran one of its tasks died; see their logs, or give them more memory")

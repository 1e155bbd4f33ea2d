"""Full training and labelling in the background, with progress and a way to cancel."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from gigactf.errors import GigactfError
from gigactf.pipeline.executor import Executor, Job, attempt
from gigactf.pipeline.progress import Progress


class Cancelled(BaseException):
    """Like Ctrl-C, it passes through all that handles errors."""


class Watched(Executor):
    """Another executor, with all its steps reported. A run can be cancelled only in those."""

    def __init__(self, executor: Executor, progress: Progress) -> None:
        super().__init__(executor.workers)
        self._executor = executor
        self.progress = executor.progress = progress

    def run(self, jobs: Sequence[Job], shared: Any = None, what: str = "") -> list[Any]:
        return self._executor.run(jobs, shared, what or "Preparing")


class Run(Progress):
    """`work` reports its progress to the run, which is also where a cancelled one stops. It returns a sentence."""

    def __init__(self, work: Callable[[Progress], str]) -> None:
        super().__init__()
        self._state, self._message, self._done, self._total = "running", "Reading the marks", 0, 0
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._state == "running"

    def status(self) -> dict[str, Any]:
        message = "Stopping" if self.running and self._cancelled.is_set() else self._message
        return {"state": self._state, "message": message, "done": self._done, "total": self._total}

    def cancel(self) -> None:
        self._cancelled.set()

    def wait(self) -> None:
        self._thread.join()

    def start(self, what: str, total: int) -> None:
        self._message, self._done, self._total = what, 0, total
        self.advance(0)

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if self._cancelled.is_set():
            raise Cancelled

    def say(self, text: str) -> None:
        self._message = text
        self.advance(0)

    def _run(self, work: Callable[[Progress], str]) -> None:
        ending = "failed", "The run failed; the terminal has the cause."
        try:
            outcome = attempt(work, self)
            ending = "failed" if isinstance(outcome, GigactfError) else "done", str(outcome)
        except Cancelled:
            ending = "cancelled", "Cancelled. Labelling goes on from here if the marks stay the same."
        finally:
            self._message, self._state = ending[1], ending[0]

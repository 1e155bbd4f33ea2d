"""Progress bars, for work that a person at a terminal waits on."""

import sys
from typing import Any

DELAY = 0.5  # seconds before a bar shows


class Progress:
    """One bar at a time. It is silent until started, and where standard error is no terminal."""

    def __init__(self) -> None:
        self._bar: Any = None

    def start(self, what: str, total: int) -> None:
        self.close()
        if sys.stderr is not None and sys.stderr.isatty():
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
            self._bar = tqdm(desc=what, total=total, delay=DELAY, leave=False, bar_format=layout)

    def advance(self, steps: int = 1) -> None:
        if self._bar is not None:
            self._bar.update(steps)

    def say(self, text: str) -> None:
        """A line that also reaches the log of a batch job."""
        if self._bar is not None:
            self._bar.clear()
        print(text, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None

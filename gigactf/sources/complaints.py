"""tifffile logs some kinds of damage and carries on with plausible pixels. Here its log is caught, to fail instead."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tifffile import tifffile


class _Listener(logging.Logger):
    """It hears everything, where a filter on tifffile's own logger goes deaf once a program disables logging."""

    def __init__(self) -> None:
        super().__init__("tifffile")
        self.complaints: list[str] = []

    def isEnabledFor(self, level: int) -> bool:
        return True

    def handle(self, record: logging.LogRecord) -> None:
        self.complaints.append(record.getMessage())


_listener: ContextVar[_Listener | None] = ContextVar("listener", default=None)
_own_logger = tifffile.logger
tifffile.logger = lambda: _listener.get() or _own_logger()  # outside `failing_on`, tifffile logs as ever


@contextmanager
def failing_on(signs: tuple[str, ...], cause: str) -> Iterator[None]:
    """Raise ValueError(cause) if this thread makes tifffile log one of `signs`. Nothing that it logs is shown."""
    listener = _Listener()
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
        if any(sign in complaint for complaint in listener.complaints for sign in signs):
            raise ValueError(cause) from None

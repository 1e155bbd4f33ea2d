"""tifffile logs some kinds of damage and carries on with plausible pixels. Here its log is caught, to fail instead."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_complaints: ContextVar[list[str] | None] = ContextVar("complaints", default=None)


def _keep(record: logging.LogRecord) -> bool:
    complaints = _complaints.get()
    if complaints is not None:
        complaints.append(record.getMessage())
    return complaints is None


logging.getLogger("tifffile").addFilter(_keep)


@contextmanager
def failing_on(signs: tuple[str, ...], cause: str) -> Iterator[None]:
    """Raise ValueError(cause) if this thread makes tifffile log one of `signs`. Nothing that it logs is shown."""
    complaints: list[str] = []
    token = _complaints.set(complaints)
    try:
        yield
    finally:
        _complaints.reset(token)
        if any(sign in complaint for complaint in complaints for sign in signs):
            raise ValueError(cause) from None

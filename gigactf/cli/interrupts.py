"""End the process on Ctrl-C or SIGTERM: soon, with scratch files removed, and with no traceback.

Python raises KeyboardInterrupt wherever the main thread happens to be. In a finaliser or a compiler's callback it is
printed and dropped, and an import may turn it into another error, so raising it once is not enough.
"""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
REPEAT = 0.25  # seconds after which an interruption that had no effect is raised again
PATIENCE = 8.0  # seconds for tidying up; a compiled loop or a stalled read cannot be interrupted


class Interrupts:
    """Takes over the process's signals for good, so it is for a program and not for a library."""

    def __init__(self) -> None:
        self._received = 0  # the first signal's number
        self._running = True

    def run(self, program: Callable[[], object]) -> None:
        try:
            try:
                for number in SIGNALS:
                    if signal.getsignal(number) != signal.SIG_IGN:  # as nohup and a shell's background jobs ask
                        signal.signal(number, self._receive)
                program()
            finally:
                self._running = False
        except SystemExit as ending:
            if self._received and ending.code:
                sys.exit(self._exit_code())
            raise
        except BaseException:
            if not self._received:
                raise
            self._abort(sys.exit)

    def _receive(self, number: int, _: object) -> None:
        if not self._received:
            self._received = number
            sys.unraisablehook, threading.excepthook = lambda _: None, lambda _: None
            # `threading` takes locks to start one, which the interrupted code may hold.
            _thread.start_new_thread(self._insist, (signal.Signals(number),))
        if self._running and not _is_tidying_up():
            raise KeyboardInterrupt

    def _insist(self, number: signal.Signals) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            time.sleep(REPEAT)
            _thread.interrupt_main(number)
        self._abort(os._exit)

    def _abort(self, leave: Callable[[int], NoReturn]) -> NoReturn:
        try:
            print("\nAborted!", file=sys.stderr, flush=True)
        finally:  # the terminal may be gone
            leave(self._exit_code())

    def _exit_code(self) -> int:
        """For Ctrl-C that of click, and else what a shell reports of a process that the signal killed."""
        return 1 if self._received == signal.SIGINT else 128 + self._received


def _is_tidying_up() -> bool:
    """Whether an interruption is being handled already, in which case another would cut that short."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None

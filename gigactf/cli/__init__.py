"""The `gigactf` command. It imports next to nothing until it can handle Ctrl-C."""

import gc
import sys
from typing import Any

from gigactf.cli.interrupts import Interrupts

MALLOC_SETTINGS = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}  # M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD


def main() -> None:
    Interrupts().run(_run)


def _run() -> None:
    # Collections during the imports, and at exit, would take a third of a short run.
    gc.set_threshold(200_000)
    _keep_freed_memory()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    from gigactf.cli.commands import cli

    try:
        cli(prog_name="gigactf")
    finally:
        gc.freeze()


def _keep_freed_memory() -> None:
    """glibc gives each section's arrays back to the system, and having them mapped again takes a tenth of a run."""
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            for setting, value in MALLOC_SETTINGS.items():
                mallopt(setting, value)


def __getattr__(name: str) -> Any:
    if name != "cli":
        raise AttributeError(f"module 'gigactf.cli' has no attribute {name!r}")
    from gigactf.cli.commands import cli

    return cli

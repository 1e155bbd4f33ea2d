"""The `gigactf` command. It imports next to nothing until it can handle Ctrl-C."""

import gc
import sys
from typing import Any

from gigactf.cli.interrupts import Interrupts


def main() -> None:
    Interrupts().run(_run)


def _run() -> None:
    # Collections during the imports, and at exit, would take a third of a short run.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    from gigactf.cli.commands import cli

    try:
        cli(prog_name="gigactf")
    finally:
        gc.freeze()


def __getattr__(name: str) -> Any:
    if name != "cli":
        raise AttributeError(f"module 'gigactf.cli' has no attribute {name!r}")
    from gigactf.cli.commands import cli

    return cli

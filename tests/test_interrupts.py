"""Ctrl-C and SIGTERM in a real process. It signals itself, so the moment is certain."""

import os
import signal
import subprocess
import sys
import textwrap
import time

import pytest

from tests.export.results import make_result, speckled
from tests.scenes import run

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")

PREAMBLE = """
import os, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a test run in the background ignores it
import gigactf, gigactf.cli

def send(number=signal.SIGINT):
    os.kill(os.getpid(), number)
    for _ in range(3000):
        time.sleep(0.01)

class Finalised:
    def __del__(self):
        send()
"""


def ending(setup, *arguments):
    """The exit code and all the output of a command, in a process that first ran `setup`."""
    program = f"{PREAMBLE}{textwrap.dedent(setup)}\ngigactf.cli.main()"
    done = subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)
    return done.returncode, (done.stdout + done.stderr).strip()


MOMENTS = {
    "in a finaliser": "Finalised(); [time.sleep(0.01) for _ in range(500)]; print('went on')",
    "in an import": "\n try: send()\n except BaseException: raise ImportError('initialization failed') from None",
    "in a task's callback": (
        "from gigactf.pipeline.executor import Executor; Executor(1).map(lambda _: bool(Finalised()), [0])"
    ),
}


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("command", ["label a.model a.tif", "tiles train folder"])
def test_ctrl_c_is_neither_ignored_nor_a_traceback(tmp_path, command, moment):
    setup = f"def work(*_, **__): {MOMENTS[moment]}\ngigactf.load_model = gigactf.train_tiles = work"
    assert ending(setup, *command.split(), "-o", tmp_path / "out") == (1, "Aborted!")


def test_ctrl_c_before_the_options_are_read():
    setup = "sys.addaudithook(lambda event, values: event == 'import' and values[0] == 'click' and send())"
    assert ending(setup, "--version") == (1, "Aborted!")


def test_work_that_cannot_be_interrupted_is_not_waited_for(tmp_path):
    setup = """
    import gigactf.cli.interrupts
    gigactf.cli.interrupts.PATIENCE = 0.5
    def work(*_):
        try:
            send()
        finally:
            time.sleep(60)
            print("waited")
    gigactf.load_model = work
    """
    assert ending(setup, "label", "a.model", "a.tif", "-o", tmp_path) == (1, "Aborted!")


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.zarr"])
def test_sigterm_leaves_no_partial_export(tmp_path, name):
    result = make_result(tmp_path / "r", speckled())
    setup = """
    from gigactf.export import features, pyramid
    features._place = pyramid.Raster._under = lambda *_: send(signal.SIGTERM)
    """
    assert ending(setup, "export", result.path, "-o", tmp_path / name) == (128 + signal.SIGTERM, "Aborted!")
    assert os.listdir(tmp_path) == ["r"]


def test_the_next_export_removes_what_a_killed_one_left(tmp_path):
    result, long_ago = make_result(tmp_path / "r", speckled()), (time.time() - 2 * 24 * 3600,) * 2
    (tmp_path / ".old.gigactf-partial" / "new").mkdir(parents=True)
    for name in (".old.gigactf-partial.tif", ".running.gigactf-partial.tif", ".notes"):
        (tmp_path / name).touch()
    for name in (".old.gigactf-partial", ".old.gigactf-partial.tif", ".notes"):
        os.utime(tmp_path / name, long_ago)
    run("export", result.path, "-o", tmp_path / "a.geojson")
    assert sorted(os.listdir(tmp_path)) == [".notes", ".running.gigactf-partial.tif", "a.geojson", "r"]

"""Real `dask scheduler`, `dask worker` and `gigactf` processes, on loopback."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import distributed

from gigactf.shards import read_json

PATIENCE = 120  # seconds; reached only when something is broken
DASHBOARD = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


class Process(subprocess.Popen):
    """`python -m ARGUMENTS` in a folder, which also gets its output. Leaving its `with` block kills it."""

    def __init__(self, folder, *arguments, prefix=(), **environment):
        self._log = Path(folder) / f"{arguments[0]}-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            super().__init__(
                [*prefix, sys.executable, "-m", *map(str, arguments)],
                cwd=folder,
                env=os.environ | {name: str(value) for name, value in environment.items()},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def finish(self, code=0):
        assert self.wait(PATIENCE) == code, self.output
        return self.output

    def refusal(self):
        """The one line with which it fails."""
        lines = self.finish(1).splitlines()
        assert len(lines) == 1, lines
        return lines[0]

    def kill(self):
        """SIGKILL, for its children too."""
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()

    def __exit__(self, *_):
        self.kill()


class Cluster:
    """A scheduler and single-thread workers. `environment` is for all of them."""

    def __init__(self, folder, workers=0, protocol="tcp", **environment):
        self.folder, self.workers = Path(folder), []
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file = self.folder / "scheduler.json"
        self.file.unlink(missing_ok=True)
        self._environment = environment
        self._options = "--host", "127.0.0.1", "--protocol", protocol, "--scheduler-file", self.file, *DASHBOARD
        self.scheduler = Process(self.folder, "dask", "scheduler", "--port", 0, *self._options, **environment)
        try:
            for _ in range(workers):
                self.add_worker()
            self.address = wait_for(lambda: read_json(str(self.file)))["address"]
            with self.client() as client:
                client.wait_for_workers(workers, PATIENCE) if workers else None
        except BaseException:
            self.close()
            raise

    def client(self, active=False):
        return distributed.Client(self.address, set_as_default=active)

    def add_worker(self, **environment):
        options = "--nthreads", 1, "--no-nanny", "--local-directory", self.folder
        self.workers.append(
            Process(self.folder, "dask", "worker", *self._options, *options, **self._environment | environment)
        )
        return self.workers[-1]

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

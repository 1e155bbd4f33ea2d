"""Processes are killed in the middle of an image. Its web server stalls there, so the moment is certain."""

import os
import signal
import threading
import time

from gigactf.errors import ClusterError
from gigactf.pipeline.executor import Job, connect
from tests.pipeline.outputs import contents, finished_blocks, summary_of
from tests.pipeline.processes import PATIENCE, Cluster, Process, wait_for
from tests.scenes import refusal, run


class Interrupted:
    """A run of the command line that has finished some blocks, and hangs in others."""

    def __init__(self, web, model_path, folder, *options):
        self.web, self.result = web, folder / "out" / "slide"
        self.command = "label", model_path, web.slide, "-o", folder / "out", *options
        web.stall_when(lambda: len(finished_blocks(self.result)) >= 2)
        self.client = Process(folder, "gigactf", *self.command)

    def __enter__(self):
        wait_for(lambda: self.web.stalled.is_set() or self.client.poll() is not None)
        self.before = finished_blocks(self.result)
        return self

    def __exit__(self, *_):
        self.client.kill()

    def run_again(self):
        assert not (self.result / "summary.json").exists() and not (self.result / "labels.tif").exists()
        self.web.resume.set()
        run(*self.command)
        assert summary_of(self.result)["blocks_reused"] >= len(self.before)

    def check(self, expected):
        assert 2 <= len(self.before) < 9
        assert self.before.items() <= finished_blocks(self.result).items()
        assert contents(self.result) == expected


def test_a_killed_run_on_threads(web, model_path, slide, expected, tmp_path):
    with Interrupted(web, model_path, tmp_path, "--workers", 2) as first:
        assert "another run is writing there" in refusal("label", model_path, slide, "-o", tmp_path / "out")
        first.client.kill()
        first.run_again()
        first.check(expected)


def test_a_killed_client(cluster, web, model_path, expected, tmp_path):
    with Interrupted(web, model_path, tmp_path, "--scheduler", cluster.address) as first:
        first.client.kill()
        first.run_again()
        with cluster.client() as client:  # the tasks of the first client run to their end
            wait_for(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()))
        first.check(expected)


def test_a_killed_worker(web, model_path, expected, tmp_path):
    """It is the only one, so the model and the running block die with it."""
    with (
        Cluster(tmp_path / "cluster", workers=1) as cluster,
        Interrupted(web, model_path, tmp_path, "--scheduler", cluster.address) as only,
    ):
        cluster.workers[0].kill()
        cluster.add_worker()
        web.resume.set()
        assert "Traceback" not in only.client.finish()
        only.check(expected)


def test_a_killed_scheduler(cluster, web, model_path, expected, tmp_path):
    with (
        Cluster(tmp_path / "cluster", workers=1) as doomed,
        Interrupted(web, model_path, tmp_path, "--scheduler", doomed.file) as first,
    ):
        doomed.scheduler.kill()
        assert f"{doomed.address}: lost the Dask scheduler" in first.client.refusal()
        doomed.close()
        doomed.file.write_bytes(cluster.file.read_bytes())
        first.run_again()
        first.check(expected)


def test_ctrl_c_stops_inside_a_block(web, model_path, tmp_path):
    result = tmp_path / "slide"
    arguments = "label", model_path, web.slide, "-o", tmp_path, "--block", 4096, "--exhaustive"
    web.stall_when(lambda: any(result.glob("labels.zarr/.*")))
    # A shell's background job, which this may be, hands down an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with Process(tmp_path, "gigactf", *arguments) as client:
        signal.signal(signal.SIGINT, previous)
        assert web.stalled.wait(PATIENCE)
        client.send_signal(signal.SIGINT)
        web.fault = lambda: time.sleep(0.2)  # so that the rest of the block cannot overtake the signal
        web.resume.set()
        assert client.finish(1).strip() == "Aborted!"
    assert not finished_blocks(result) and not list(result.rglob("*partial*"))


def test_a_task_that_kills_its_workers_fails_alone(tmp_path):
    with Cluster(tmp_path, DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES=0) as cluster:
        # One worker at a time. A nanny would not do: it gives up on a worker that dies as soon as it starts.
        threading.Thread(target=lambda: [cluster.add_worker().wait() for _ in range(3)], daemon=True).start()
        with connect(scheduler=cluster.address) as executor:
            bad, good = executor.run([Job([lambda _: os._exit(1)]), Job([lambda shared: shared] * 3)], 7)
    assert isinstance(bad, ClusterError) and "died" in str(bad)
    assert good == [7, 7, 7]

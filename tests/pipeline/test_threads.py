"""The executor on this machine."""

import errno
import os
import signal
import threading
import time

import pytest

from gigactf.errors import ImageError, StoreError
from gigactf.pipeline.executor import Executor, Job
from tests.pipeline.processes import PATIENCE


def raising(error):
    def task(_):
        raise error

    return task


def test_an_error_ends_its_own_job_at_once():
    ran = []
    jobs = [
        Job([raising(ImageError("a.tif: bad")), *[ran.append] * 5], lambda *_: ran.append("finish")),
        Job([raising(OSError(errno.ENOSPC, "No space left on device", "b.csv"))]),
        Job([raising(MemoryError())]),
        Job([lambda shared: shared + 1] * 2, lambda shared, results: shared + sum(results)),
    ]
    bad, full, greedy, good = Executor(1).run(jobs, 10)
    assert isinstance(bad, ImageError) and not ran
    assert isinstance(full, StoreError) and str(full).startswith("b.csv: ") and "make room" in str(full)
    assert "out of memory" in str(greedy) and good == 32


def test_ctrl_c_interrupts_running_tasks_and_starts_no_more():
    started, ended = [], []

    def slow(number):
        started.append(number)
        deadline = time.monotonic() + PATIENCE
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        while time.monotonic() < deadline:
            time.sleep(0.01)
        ended.append(number)

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Executor(1).map(slow, range(3))
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert started == [0] and not ended


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity on this system")
def test_threads_follow_cpu_affinity():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert Executor().workers == 1
    finally:
        os.sched_setaffinity(0, cores)

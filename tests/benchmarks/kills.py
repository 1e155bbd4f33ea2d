"""SIGKILL at seeded random moments: every run must end in the result of an undisturbed one."""

import itertools
import random
import time
from collections import Counter
from contextlib import ExitStack

from tests.pipeline.outputs import contents, finished_blocks
from tests.pipeline.processes import Cluster, Process, wait_for

KILLS = 50
VICTIMS = ("threads", "client", "worker", "scheduler")


def run(bench):
    return measure(bench, bench.model("slide-train"), bench.image("slide1g"))


def measure(bench, model, image):
    out, rng, counts = bench.scratch / "out", random.Random(0), Counter()
    result = out / image.stem

    def start(*options):
        return Process(bench.scratch, "gigactf", "label", model, image, "-o", out, *options)

    def begin(*options):
        """A new run, from the moment that it first touches its output."""
        bench.fresh("out")
        client = start(*options)
        wait_for(lambda: out.exists() or client.poll() is not None)
        return client

    with begin() as client:
        began = time.monotonic()
        wait_for((out / "report.html").exists)
        span = time.monotonic() - began
        client.finish()
    expected = contents(result)

    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(bench.scratch / "cluster", workers=2))
        for victim in itertools.cycle(VICTIMS):
            if counts["kills"] == KILLS:
                return dict(counts)
            options = () if victim == "threads" else ("--scheduler", cluster.file)
            with begin(*options) as client:
                time.sleep(rng.uniform(0, span))
                if (out / "report.html").exists():
                    client.finish()
                    continue  # too late to count
                {"worker": cluster.workers[-1], "scheduler": cluster.scheduler}.get(victim, client).kill()
                before = finished_blocks(result)
                if victim == "worker":
                    cluster.add_worker()
                    client.finish()  # this run itself must get there
                elif victim == "scheduler":
                    client.wait()
                    assert "Traceback" not in client.output, client.output
                    cluster.close()
                    cluster = stack.enter_context(Cluster(cluster.folder, workers=2))
            if victim != "worker":
                start(*options).finish()
            counts.update(["kills", victim])
            counts["identical"] += contents(result) == expected
            counts["blocks_finished_before"] += len(before)
            counts["blocks_redone"] += len(before.items() - finished_blocks(result).items())

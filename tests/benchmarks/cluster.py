"""A cluster against threads, the bytes of a run over HTTP, the cost of a large cohort, and the scheduler's limit."""

import time

import psutil

import gigactf
from gigactf.grid import Window
from gigactf.pipeline.executor import Job, connect, raise_errors
from tests.pipeline.outputs import summary_of
from tests.pipeline.processes import Cluster
from tests.pipeline.web import Web
from tests.scenes import write_slide

REPEATS = 3
SMALL = 512  # the side of a cohort's images
SLIDES = 25  # how many slides' worth of blocks the scheduler is timed on


def run(bench):
    return measure(bench, bench.model("slide-train"), bench.image("slide"))


def measure(bench, model, slide):
    def label(images, *options, repeats=REPEATS):
        runs = (bench.gigactf("label", model, images, "-o", bench.fresh("out"), *options) for _ in range(repeats))
        return min(timing.seconds for timing in runs)

    with Web(slide.parent) as web:
        seconds = label(f"{web.url}/{slide.name}", "--workers", 2, repeats=1)
    http = {"seconds": seconds, "requests": len(web.sent), "share": round(sum(web.sent) / slide.stat().st_size, 3)}
    with Cluster(bench.fresh("cluster"), workers=2) as cluster:
        ways = {"threads": ("--workers", 2), "workers": ("--scheduler", cluster.address)}
        first = label(slide, *ways["workers"], repeats=1)  # new workers have yet to import and load compiled code
        speed = {way: label(slide, *options) for way, options in ways.items()}
        speed |= {"ratio": round(speed["workers"] / speed["threads"], 2), "new_workers": first}
        limit = scheduler_limit(cluster, gigactf.load_model(model), slide, bench.scratch / "out")
        folders = {count: small_images(slide, bench.fresh(f"small-{count}"), count) for count in (20, 200)}
        cohorts = {
            way: {count: round(label(folder, *options) / count, 4) for count, folder in folders.items()}
            for way, options in ways.items()
        }
    return {"seconds": speed, "http": http, "seconds_an_image": cohorts, "scheduler": limit}


def small_images(slide, folder, count):
    """The same 20 crops from along the slide's diagonal, over and over."""
    source = gigactf.open_image(slide)
    folder.mkdir()
    for number in range(count):
        y, x = ((side - SMALL) * (number % 20) // 20 for side in source.shape)
        crop = source.read(0, Window(y, x, y + SMALL, x + SMALL)).data
        write_slide(folder / f"{number}.tif", crop, (1,), (source.info.pixel_size or 0) * 1e6, compression="jpeg")
    return folder


def scheduler_limit(cluster, model, slide, out):
    """An estimate: the single-thread workers that keep the scheduler's core, or the client's, always busy.

    The tasks are the real ones of a slide that is finished in `out`, so they end at once and come as a flood.
    """
    summary, tasks = summary_of(out / slide.stem), model.plan(slide, out)[0].work.job().tasks
    block_seconds = summary["task_seconds"] / summary["blocks"]
    scheduler, figures = psutil.Process(cluster.scheduler.pid), {"seconds_a_block": round(block_seconds, 3)}
    # Only the tasks of one job are bundled, and only while many wait.
    queues = {"single": [Job([task]) for task in tasks] * SLIDES, "bundled": [Job(tasks)] * SLIDES}
    with connect(scheduler=cluster.address) as executor:
        for name, jobs in queues.items():
            before = sum(scheduler.cpu_times()[:2]), time.process_time()
            blocks = sum(len(raise_errors(notes)) for notes in executor.run(jobs, model))
            costs = (sum(scheduler.cpu_times()[:2]) - before[0]) / blocks, (time.process_time() - before[1]) / blocks
            figures[name] = {
                "scheduler_ms_a_block": round(1000 * costs[0], 3),
                "client_ms_a_block": round(1000 * costs[1], 3),
                "workers_at_limit": round(block_seconds / max(costs)),
            }
    return figures

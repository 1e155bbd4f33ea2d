"""How soon `gigactf annotate` shows a large slide and answers a stroke, how true its preview is, and its memory."""

import json
import re
import time
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import gigactf
from gigactf.api.annotating import open_project
from gigactf.grid import Window
from gigactf.smemm.descent import enlarge
from tests.benchmarks.viewer import SCREEN, serving
from tests.viewer.browser import chromium, drag, settle, settle_edits

TARGETS = {"first_picture_seconds": 2, "seconds_p50": 1, "seconds_p95": 2, "alike_percent": 90, "peak_mb": 2048}
MARKS = 10, 500
ZOOMS, STROKES_A_ZOOM = (0, -1, -3, -7), 4  # of the zooms that share their classifiers, the farther costs more
LENGTH, RADIUS = 32, 16  # of a mark, in image pixels
CLASSES, SEARCHED = (1, 2, 3), 64  # of the truth, and the side of it in which a place for a mark is looked for
WINDOWS, WINDOW = 24, 128  # to compare in, and their side in labels


def run(bench):
    slide = bench.image("slide")
    return {"targets": TARGETS, **measure(slide, bench.work / "slide.labels.tif", bench.fresh("annotate"))}


def measure(slide, truth, project):
    strokes, figures = true_strokes(slide, truth), {}
    with chromium() as browser:
        page = browser.new_page(viewport=SCREEN)
        started = time.perf_counter()
        with serving("annotate", slide, "-o", project) as (url, process):
            page.goto(url)
            page.wait_for_selector(".picture canvas", state="attached")
            settle(page)
            figures["first_picture_seconds"] = round(time.perf_counter() - started, 2)
            for before, marks in zip((0, *MARKS), MARKS, strict=False):
                page.goto("about:blank")  # so that the marks go in faster than a hand could draw them
                for _ in range(before, marks):
                    post(url, last := next(strokes))
                figures[f"with_{marks}_marks"] = time_strokes(page, url, last)
            status = Path(f"/proc/{process.pid}/status").read_text()
            figures["peak_mb"] = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024
    return figures | {"alike_percent": agreement(slide, project, islice(strokes, WINDOWS))}


def true_strokes(slide, truth):
    """Edits all over the slide's tissue, each inside one class. They take the classes in turn."""
    labels, rng = gigactf.open_image(truth), np.random.default_rng(0)
    scale = gigactf.open_image(slide).shape[0] / labels.shape[0]
    size = [int(side / scale) for side in (2 * RADIUS, LENGTH + 2 * RADIUS)]
    for wanted in cycle(CLASSES):
        spots = []
        while not len(spots):
            corner = rng.integers(np.array(labels.shape) - SEARCHED)
            inside = labels.read(0, Window(*corner.tolist(), *(corner + SEARCHED).tolist())).data[..., 0] == wanted
            spots = np.argwhere(sliding_window_view(inside, size).all((2, 3)))
        y, x = ((corner + rng.choice(spots)) * scale + RADIUS).tolist()
        edit = {"action": "paint", "image": slide.stem, "class": f"Class {wanted}"}
        yield edit | {"points": [[x, y], [x + LENGTH, y]], "radius": RADIUS}


def post(url, edit):
    origin = {"Origin": f"http://{urlsplit(url).netloc}"}
    urlopen(Request(f"{url}edits", json.dumps(edit).encode(), origin)).close()


def time_strokes(page, url, near):
    """From the release of the button until every tile of the overlay is new, in a view that has settled."""
    seconds, views, (x, y) = {}, {}, near["points"][0]
    for zoom in ZOOMS:
        started, centre = time.perf_counter(), (x, y) if zoom > ZOOMS[-1] else (50_000, 50_000)
        page.goto("about:blank")
        page.goto(f"{url}#{near['image']}/{zoom}/{centre[0]:.0f}/{centre[1]:.0f}")
        settle_edits(page)
        views[zoom], seconds[zoom] = round(time.perf_counter() - started, 2), []
        for number in range(STROKES_A_ZOOM):
            drag(page, [(1000, 400 + 60 * number), (1100, 420 + 60 * number)])
            started = time.perf_counter()
            settle_edits(page)
            seconds[zoom].append(time.perf_counter() - started)
        page.goto("about:blank")
        for _ in range(STROKES_A_ZOOM):  # they paid no heed to the truth
            post(url, {"action": "undo", "image": near["image"]})
    return {
        **{f"seconds_p{p}": round(float(np.percentile(list(seconds.values()), p)), 2) for p in (50, 95)},
        "seconds_p50_by_zoom": {zoom: round(float(np.median(own)), 2) for zoom, own in seconds.items()},
        "first_view_seconds_by_zoom": views,
    }


def agreement(slide, project, places):
    """Of the preview with the model that the same marks train, in windows of tissue, around strokes not yet drawn."""
    preview = open_project(slide, project).preview()
    model = gigactf.train(slide, project / "annotations")
    result, alike = model.label(slide), []
    ids = np.array([0, *(next((own.id for own in model.classes if own.name == c.name), 0) for c in preview.classes)])
    common = max(result.label_scale, preview.label_scale(slide.stem))
    ours, theirs = (round(common / scale) for scale in (preview.label_scale(slide.stem), result.label_scale))
    for (x, y), _ in (place["points"] for place in places):
        window = Window.tile(int(y / common / WINDOW), int(x / common / WINDOW), WINDOW, WINDOW)
        previewed = ids[preview.read(slide.stem, window.times(ours)).positions]
        labels = result.read(window.times(theirs))
        alike.append(np.mean(enlarge(previewed, theirs) == enlarge(labels, ours)))
    return round(100 * float(np.mean(alike)), 1)

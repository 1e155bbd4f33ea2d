"""How soon `gigactf view` shows a large image, and how fast it serves tiles."""

import http.client
import json
import random
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import numpy as np

import gigactf
from gigactf.grid import Window
from gigactf.viewer.geometry import SIDE
from tests.benchmarks.harness import GIGACTF
from tests.viewer.browser import chromium, settle

SCREEN = {"width": 1920, "height": 1080}
TILES_A_ZOOM = 30
TARGETS = {"first_view_seconds": 2, "tile_ms_p95": 100}


def run(bench):
    figures = {"targets_for_slide": TARGETS}
    for name in ("slide", "mosaic"):
        out = bench.fresh(f"view-{name}")
        bench.gigactf("label", bench.model(f"{name}-train"), bench.image(name), "-o", out)
        figures[name] = measure(out / name)
    return figures


def measure(result):
    """The first view runs from the start of the command to its last tile, in a browser that is already open."""
    with chromium() as browser:
        page = browser.new_page(viewport=SCREEN)
        started = time.perf_counter()
        with serving("view", result) as (url, _):
            address = time.perf_counter() - started
            page.goto(url)
            settle(page)
            first_view = time.perf_counter() - started
            farthest = round(float(page.url.partition("#")[2].split("/")[1]))
    with serving("view", result) as (url, _):  # a new process, which has no tile in its cache
        times = tile_times(url, gigactf.open_result(result).image_shape, farthest)
    return {
        "address_seconds": round(address, 2),
        "first_view_seconds": round(first_view, 2),
        "tiles": len(times),
        **{f"tile_ms_p{p}": round(1000 * float(np.percentile(times, p)), 1) for p in (50, 95, 100)},
    }


@contextmanager
def serving(*arguments):
    """The address and the process of a command that serves a page."""
    command = [*GIGACTF, *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.terminate()


def tile_times(url, shape, farthest):
    """Seconds for distinct tiles of the image and of the labels, at random places of every zoom."""
    times, choose = [], random.Random(0)
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:

        def get(path):
            connection.request("GET", urlsplit(url).path + path)
            reply = connection.getresponse()
            content = reply.read()
            assert reply.status == 200, content
            return content

        image = f"images/{json.loads(get('images'))['images'][0]['address']}"
        scene = json.loads(get(image))
        bands = ",".join(map(str, scene["picture"]["usualBands"]))
        layers = f"picture/{scene['picture']['version']}/{bands}", f"layers/{scene['layers'][0]['version']}"
        for zoom in range(farthest, 1):
            span = SIDE << -zoom
            places = list(Window.of(shape).tiles(span, span))
            for row, column in choose.sample(places, min(TILES_A_ZOOM, len(places))):
                for layer in layers:
                    started = time.perf_counter()
                    get(f"{image}/{layer}/{zoom}/{row}/{column}")
                    times.append(time.perf_counter() - started)
    return times

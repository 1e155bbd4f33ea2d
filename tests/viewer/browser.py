"""Headless Chromium, for the tests and the benchmark."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
from PIL import Image

PANEL, MAP = 330, (480, 640)  # in the tests: the panel's width, and the map's rows and columns
MIDDLE = np.s_[110:-90, 50:]  # free of buttons and labels
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


def settle(page):
    """Wait until every tile in view has come."""
    page.wait_for_selector("main[aria-busy=false]", timeout=120_000)


def drag(page, points):
    page.mouse.move(*points[0])
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*point, steps=3)
    page.mouse.up()


def settle_edits(page):
    """Wait until every edit is saved, and the labels that follow from it are on the screen."""
    # At each frame, since waiting for a selector polls too seldom to time a stroke by.
    done = "body:has(#saved[data-waiting='0']) main[aria-busy=false]"
    page.wait_for_function("done => document.querySelector(done)", arg=done, timeout=120_000)


def screen(page):
    """The map as the user sees it."""
    settle(page)
    shot = page.screenshot(clip=page.locator("#map").bounding_box())
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)


def coloured(pixels, colour):
    return np.abs(pixels - colour).max(2) <= 1

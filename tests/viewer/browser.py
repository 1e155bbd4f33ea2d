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


def screen(page):
    """The map as the user sees it."""
    settle(page)
    shot = page.screenshot(clip=page.locator("#map").bounding_box())
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)


def coloured(pixels, colour):
    return np.abs(pixels - colour).max(2) <= 1

"""The slide formats that only OpenSlide knows: NDPI, SCN, MRXS, BIF, Philips, DICOM and others."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence

import numpy as np
import openslide

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources.base import Pixels
from gigactf.sources.paths import dicom_files
from gigactf.sources.reader import ICC_DETAIL, MAX_TILE, RGB, Header, Reader, check_size, pyramid
from gigactf.sources.units import to_metres

FORMATS = {
    "aperio": "Aperio SVS",
    "dicom": "DICOM",
    "hamamatsu": "Hamamatsu",
    "leica": "Leica SCN",
    "mirax": "MIRAX",
    "philips": "Philips TIFF",
    "ventana": "Ventana BIF",
}

_cache = openslide.OpenSlideCache(1 << 26)  # one for all slides, which would otherwise have one each


class SlideReader(Reader):
    def __init__(self, path: str) -> None:
        self._path = path
        slide = self._open()
        self._slide: openslide.OpenSlide | None = slide
        self._downsamples, properties = slide.level_downsamples, slide.properties
        shapes = [(height, width) for width, height in slide.level_dimensions]
        check_size(shapes[0], 3, np.dtype(np.uint8))
        self._vendor = properties["openslide.vendor"]
        across, down = (to_metres(properties.get(f"openslide.mpp-{axis}"), "um") for axis in "xy")
        self.header = Header(
            FORMATS.get(self._vendor, self._vendor),
            pyramid(shapes, [(MAX_TILE, MAX_TILE)] * len(shapes)),
            np.dtype(np.uint8),
            RGB,
            pixel_size=math.sqrt(across * down) if across and down and across != down else across,
            masked="unscanned areas",
            origin=(int(properties.get("openslide.bounds-y", 0)), int(properties.get("openslide.bounds-x", 0))),
            scanned=_scanned(properties, shapes[0]),
            details={"read by": "OpenSlide"} | (ICC_DETAIL if "openslide.icc-size" in properties else {}),
        )

    def _open(self) -> openslide.OpenSlide:
        try:
            slide = openslide.OpenSlide(self._path)
        except openslide.OpenSlideUnsupportedFormatError:
            raise ValueError("it is damaged, incomplete, or not a slide that OpenSlide knows") from None
        slide.set_cache(_cache)
        return slide

    def other_files(self) -> Sequence[str]:
        if self._vendor == "dicom":
            return dicom_files(os.path.dirname(self._path))
        folder = os.path.splitext(self._path)[0]
        names = storage.list_folder(folder) if self._vendor == "mirax" else []
        return [os.path.join(folder, name) for name in names if name.lower().endswith((".dat", ".ini"))]

    def read(self, level: int, window: Window) -> Pixels:
        slide = self._slide = self._slide or self._open()
        corner = round(window.x0 * self._downsamples[level]), round(window.y0 * self._downsamples[level])
        try:
            region = slide.read_region(corner, level, (window.shape[1], window.shape[0]))
        except openslide.OpenSlideError:
            self._slide = None  # after one error it refuses every read
            raise
        alpha = np.asarray(region.getchannel("A"))
        data = np.frombuffer(region.tobytes("raw", "RGB"), np.uint8).reshape(*window.shape, 3)
        return Pixels(data, None if alpha.all() else alpha > 0)


def _scanned(properties: Mapping[str, str], shape: tuple[int, int]) -> Window | None:
    if "openslide.bounds-x" not in properties:
        return None
    top, left = (int(properties.get(f"openslide.bounds-{axis}", 0)) for axis in "yx")
    height = int(properties.get("openslide.bounds-height", shape[0] - top))
    return Window(top, left, top + height, left + int(properties.get("openslide.bounds-width", shape[1] - left)))


def repeats_of_a_slide(paths: Sequence[str]) -> set[str]:
    """The DICOM files that belong to the same slide as an earlier one."""
    firsts: dict[str, str] = {}
    for path in paths:
        try:
            with openslide.OpenSlide(path) as slide:
                firsts.setdefault(slide.properties.get("dicom.SeriesInstanceUID", path), path)
        except openslide.OpenSlideError:
            firsts[path] = path  # it stays listed, and opening it gives the reason
    return set(paths) - set(firsts.values())

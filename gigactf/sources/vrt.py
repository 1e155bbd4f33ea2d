"""GDAL's virtual rasters. GDAL reads the pixels; the list of sources tells what it leaves unsaid."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from defusedxml import ElementTree

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources.base import Pixels
from gigactf.sources.gdal import GdalReader, open_dataset
from gigactf.sources.reader import MAX_TILE, both_valid, validity


class VrtReader(GdalReader):
    def __init__(self, path: str) -> None:
        root = ElementTree.parse(path).getroot()
        names = (_source_path(path, node) for node in root.iter() if node.tag in ("SourceFilename", "SourceDataset"))
        self._files = list(dict.fromkeys(name for name in names if name))
        for name in self._files:
            if not os.path.exists(name):
                raise ValueError(f"its source {storage.public(name)} is missing")
        is_raw = root.find("VRTRasterBand[@subClass='VRTRawRasterBand']") is not None
        self._strip_rows = _strip_rows(self._files[0]) if self._files and not is_raw else None
        super().__init__(path, "VRT")
        self._boxes = _boxes(root.findall("VRTRasterBand"))
        self._band_boxes = [_boxes([band]) for band in root.iterfind("VRTRasterBand")]
        if len({own.tobytes() for own in self._band_boxes if own is not None}) > 1:
            self.header.covered = self._covered_bands
        if self._boxes is not None:
            self.header.masked = self.header.masked or "gaps between the files"
        self.header.details["files"] = str(len(self._files))

    def other_files(self) -> Sequence[str]:
        return self._files

    def _tile(self, dataset: Any) -> tuple[int, int]:
        # A VRT reports small square blocks whatever its sources have.
        return (self._strip_rows, dataset.width) if self._strip_rows else (MAX_TILE, MAX_TILE)

    def read(self, level: int, window: Window) -> Pixels:
        data, valid = super().read(level, window)
        if self._boxes is None:
            return Pixels(data, valid)
        # GDAL gives black where no source lies.
        return Pixels(data, both_valid(valid, validity(self._covered(self._boxes, level, window))))

    def _covered_bands(self, level: int, window: Window) -> np.ndarray | None:
        return validity(np.dstack([self._covered(boxes, level, window) for boxes in self._band_boxes]))

    def _covered(self, boxes: np.ndarray | None, level: int, window: Window) -> np.ndarray:
        if boxes is None:
            return np.ones(window.shape, bool)
        boxes = np.rint(boxes / (self.header.levels[level].scale * 2)).astype(int) - window[:2] * 2
        boxes = boxes.clip(0, window.shape * 2)
        covered = np.zeros(window.shape, bool)
        for box in boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]:
            covered[Window(*box).slices] = True
        return covered


def _source_path(vrt: str, node: Any) -> str | None:
    """None for what is not a plain file, such as /vsis3/... or NETCDF:..."""
    name = (node.text or "").strip()
    if name.startswith("/vsi") or ":" in name[2:]:
        return None
    is_relative = any(key.lower() == "relativetovrt" and value == "1" for key, value in node.items())
    return os.path.abspath(os.path.join(os.path.dirname(vrt), name) if is_relative else name)


def _strip_rows(path: str) -> int | None:
    with open_dataset(path, None) as dataset:
        rows, columns = dataset.block_shapes[0]
        return rows if columns == dataset.width > MAX_TILE else None


def _boxes(bands: list[Any]) -> np.ndarray | None:
    """Top, left, bottom and right of each source; None unless every one has its place."""
    places = [node.find("DstRect") for band in bands for node in band if node.tag.endswith("Source")]
    if not places or any(place is None for place in places):
        return None
    boxes = np.array([[float(place.get(key)) for key in ("yOff", "xOff", "ySize", "xSize")] for place in places])
    boxes[:, 2:] += boxes[:, :2]
    return np.unique(boxes, axis=0)

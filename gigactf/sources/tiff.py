"""TIFF and its kin (BigTIFF, SVS, GeoTIFF, OME-TIFF, QPTIFF): which pages are the levels, bands and masks."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources import tiff_tags
from gigactf.sources.base import Pixels
from gigactf.sources.complaints import failing_on
from gigactf.sources.paths import beside
from gigactf.sources.reader import ICC_DETAIL, Header, Reader, both_valid, pyramid, stack_bands, validity
from gigactf.sources.tiff_page import LARGE_BLOCK, File, Page

MAX_PAGES = 256  # that are searched for levels and masks
MAX_STACK = 64  # of unnamed planes that are taken as bands
MAP_TAGS = (33550, 33922, 34264, 34735, 42112, 42113)
# tifffile logs these and carries on with the pages that it has found.
SIGNS_OF_A_CUT = ("invalid page offset", "invalid value offset", "invalid offset to first page", "corrupted tag list")
CUT = "it is cut short or damaged: its header points past the end of the file"


class Unsuited(Exception):
    """A sound TIFF that another library reads better."""

    def __init__(self, is_slide: bool) -> None:
        self.is_slide = is_slide


@contextmanager
def _parsed(path: str) -> Iterator[TiffFile]:
    try:
        with (
            failing_on(SIGNS_OF_A_CUT, CUT),
            storage.open_file(path) as file,
            TiffFile(file, name=storage.name_of(path), _multifile=False) as tiff,
        ):
            yield tiff
    except struct.error:
        raise ValueError(CUT) from None


class TiffReader(Reader):
    def __init__(self, path: str) -> None:
        self._levels: list[list[Page]] = []  # more than one page each where the bands have pages of their own
        self._masks: dict[tuple[int, int], Page] = {}
        with _parsed(path) as tiff:
            first, file = tiff.pages.first, File(path)
            if tiff_tags.is_slide(first):
                for page in _pages(tiff):
                    file.spans(page)  # OpenSlide would notice a cut only on reaching it
                raise Unsuited(is_slide=True)
            planes = self._find_pages(file, tiff)
            for sidecar, are_masks in ((".ovr", False), (".msk", True), (".msk.ovr", True)):
                if name := beside(path, sidecar):
                    self._add_sidecar(name, are_masks)
            self._check(first)
            self.header = self._describe(tiff, planes)
        self.has_map_tags = any(code in first.tags for code in MAP_TAGS)

    def _find_pages(self, file: File, tiff: TiffFile) -> int:
        """Returns the number of planes in depth and time, of which only the first is read."""
        if tiff.is_ome or tiff.is_qpi or tiff.is_imagej or (tiff.is_shaped and len(tiff.series[0]) > 1):
            series = tiff.series[0]
            self._levels = [[Page(file, frame) for frame in _channels(level)] for level in series.levels]
            return len(series) // len(self._levels[0])
        self._levels = [[Page(file, tiff.pages.first)]]
        self._add_pages(file, _pages(tiff)[1:], tiff.pages.first)
        return 1

    def _add_pages(self, file: File, pages: list[TiffPage], first: TiffPage | None) -> None:
        base = self._levels[0][0]
        for page in pages:
            if page.is_mask:
                mask = Page(file, page)
                self._masks.setdefault(mask.shape, mask)
            elif _is_reduction(page, base) and (first is None or tiff_tags.may_be_level(page, first)):
                self._levels.append([Page(file, page)])
            else:
                file.spans(page)

    def _add_sidecar(self, path: str, are_masks: bool) -> None:
        try:
            with _parsed(path) as tiff:
                if are_masks:
                    self._masks |= {mask.shape: mask for mask in (Page(File(path), page) for page in _pages(tiff))}
                else:
                    self._add_pages(File(path), _pages(tiff), None)
        except Exception as error:
            raise ValueError(f"{storage.name_of(path)} beside it is unreadable: {error}") from None

    def _check(self, first: TiffPage) -> None:
        by_shape = {pages[0].shape: pages for pages in reversed(self._levels)}
        self._levels = [by_shape[shape] for shape in sorted(by_shape, reverse=True)]
        base = self._levels[0][0]
        if base.shape in self._masks:  # a level without its mask would show no-data as black
            self._levels = [pages for pages in self._levels if pages[0].shape in self._masks]
        if tiff_tags.needs_conversion(first) or (not base.is_tiled and base.block_bytes > LARGE_BLOCK):
            raise Unsuited(is_slide=False)  # GDAL converts colour spaces, and decodes a huge strip row by row
        for page in [*(pages[0] for pages in self._levels), *self._masks.values()]:
            page.check_block()

    def _describe(self, tiff: TiffFile, planes: int) -> Header:
        first, pages = tiff.pages.first, [level[0] for level in self._levels]
        roles = tiff_tags.roles(tiff, len(self._levels[0]))
        details = {"compression": COMPRESSION(first.compression).name}
        if first.iccprofile:
            details |= ICC_DETAIL
        if planes > 1:
            details["planes"] = f"{planes} in depth or time, of which the first is read"
        return Header(
            tiff_tags.format_name(first),
            pyramid([page.shape for page in pages], [page.block for page in pages]),
            pages[0].dtype,
            roles,
            pixel_size=tiff_tags.pixel_size(tiff),
            masked="a mask" if self._masks else "missing tiles" if any(page.is_sparse for page in pages) else None,
            palette=tiff_tags.palette(first) if first.photometric == PHOTOMETRIC.PALETTE else None,
            doubt_alpha=len(roles) > 2,
            details=details,
        )

    def read(self, level: int, window: Window) -> Pixels:
        pages = self._levels[level]
        if len(pages) == 1:
            data, valid = pages[0].read(window)
        else:
            data, valid = stack_bands([page.read(window) for page in pages])
        if mask := self._masks.get(pages[0].shape):
            valid = both_valid(valid, validity(mask.read(window).data.any(axis=2)))
        return Pixels(data, valid)


def _pages(tiff: TiffFile) -> list[TiffPage]:
    tiff.pages.useframes = False
    pages = [page.aspage() for _, page in zip(range(MAX_PAGES), tiff.pages, strict=False)]
    return pages + [page.aspage() for page in pages[0].pages or ()]


def _channels(series: Any) -> list[Any]:
    """The pages of a series that hold the bands of its first plane."""
    shape, axes = list(series.shape), list(series.axes)
    while shape and np.prod(shape) > len(series):  # leave the axes that count pages
        shape.pop()
    axes = axes[: len(shape)]
    band_axis = "C" if "C" in axes else "Q" if axes == ["Q"] and shape[0] <= MAX_STACK else None
    numbers = np.arange(int(np.prod(shape))).reshape(shape)[tuple(slice(None) if a == band_axis else 0 for a in axes)]
    frames = [series[number] for number in np.atleast_1d(numbers).tolist()]
    if any(frame is None for frame in frames):
        raise ValueError("some of its bands are in other files; give the files as a list, or export them as one")
    return frames


def _is_reduction(page: TiffPage, base: Page) -> bool:
    (height, width), rows, columns = base.shape, page.imagelength, page.imagewidth
    if (page.samplesperpixel, page.dtype) != (base.bands, base.dtype) or not 0 < rows * columns < height * width:
        return False
    return abs(rows * width - columns * height) <= 2 * (height + width)  # the same shape but for rounding

"""TIFF and its kin (BigTIFF, SVS, GeoTIFF, OME-TIFF, QPTIFF): which pages are the levels, bands and masks."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources import tiff_tags
from gigactf.sources.base import Pixels, Series
from gigactf.sources.complaints import failing_on
from gigactf.sources.paths import beside
from gigactf.sources.reader import (
    ICC_DETAIL,
    Header,
    Reader,
    both_valid,
    first_plane_notes,
    pyramid,
    set_pixel_size,
    stack_bands,
    validity,
)
from gigactf.sources.series import choose_series
from gigactf.sources.tiff_page import LARGE_BLOCK, File, Page

MAX_PAGES = 256  # that are searched for levels and masks
MAX_STACK = 64  # of unnamed planes that are taken as bands
ORIENTATION = 274
MAP_TAGS = (33550, 33922, 34264, 34735, 42112, 42113)
# tifffile logs these and carries on with the pages that it has found.
SIGNS_OF_A_CUT = (
    "invalid page offset",
    "invalid value offset",
    "invalid valueoffset",
    "invalid offset to first page",
    "corrupted tag list",
)
CUT = "it is cut short or damaged: its header points past the end of the file"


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
    """Where `library` names another that reads this file better, it holds only what that one would not tell."""

    def __init__(self, path: str, wanted: int | str | None = None) -> None:
        self._levels: list[list[Page]] = []  # more than one page each where the bands have pages of their own
        self._masks: dict[tuple[int, int], Page] = {}
        self.series: list[Series] = []
        self.chosen_series, self.page_number, self.has_map_tags = 0, 0, False
        self.library: Literal["tifffile", "GDAL", "OpenSlide"] = "tifffile"
        self.present: tuple[np.ndarray, tuple[int, int]] | None = (
            None  # if tiles are missing: which not, and their size
        )
        with _parsed(path) as tiff:
            first, file = tiff.pages.first, File(path)
            if tiff_tags.is_slide(first):
                for page in _pages(tiff):
                    file.spans(page)  # OpenSlide would notice a cut only on reaching it
                self.library = "OpenSlide"
                if first.is_svs or first.is_philips:  # in the others, the first page is not the slide's own grid
                    self._find_missing([Page(file, first)])
                return
            is_described = tiff.is_ome or tiff.is_qpi or tiff.is_imagej
            is_described = is_described or (tiff.is_shaped and any(_planes(each) > 1 for each in tiff.series))
            frames, planes = (self._find_series if is_described else self._find_pages)(file, tiff, wanted)
            first = frames[0].keyframe
            self.page_number = first.index
            for sidecar, are_masks in ((".ovr", False), (".msk", True), (".msk.ovr", True)):
                if self.page_number == 0 and (name := beside(path, sidecar)):
                    self._add_sidecar(name, are_masks)
            self._check(first)
            self._find_missing(self._levels[0])
            ome = tiff_tags.ome_pixels(tiff, self.chosen_series) if tiff.is_ome else None
            self.header = self._describe(tiff, frames, planes, ome)
            self.header.is_photograph = not (is_described or first.is_tiled or self.header.pixel_size)
        self.has_map_tags = any(code in first.tags for code in MAP_TAGS)

    def _find_series(self, file: File, tiff: TiffFile, wanted: int | str | None) -> tuple[list[Any], int]:
        """Returns the pages of the bands, and the number of planes in depth and time."""
        self.series = [Series(each.name, _shape(each.keyframe)) for each in tiff.series]
        self.chosen_series = choose_series(self.series, wanted)
        series = tiff.series[self.chosen_series]
        self._levels = [[Page(file, frame) for frame in _channels(level)] for level in series.levels]
        return _channels(series), _planes(series) // len(self._levels[0])

    def _find_pages(self, file: File, tiff: TiffFile, wanted: int | str | None) -> tuple[list[Any], int]:
        """The same where no metadata tells: each page that is no level or mask of an earlier one is an image."""
        pages = _pages(tiff)
        images = [[pages[0]]]
        for page in pages[1:]:
            file.spans(page)
            owners = images[:1] if page.is_subifd else reversed(images)
            owner = next((image for image in owners if _belongs(page, image[0])), None)
            if owner is not None:
                owner.append(page)
            elif not (page.is_mask or page.is_subifd or page.is_reduced or (pages[0].is_svs and not page.is_tiled)):
                images.append([page])
        self.series = [Series(tiff_tags.picture_name(image[0]), _shape(image[0])) for image in images]
        self.chosen_series = choose_series(self.series, wanted)
        first, *others = images[self.chosen_series]
        self._levels = [[Page(file, first)]]
        self._add_pages(file, others + (_subpages(first) if self.chosen_series else []), first)
        return [first], 1

    def _find_missing(self, pages: list[Page]) -> None:
        if any(page.is_sparse for page in pages):
            present = np.logical_and.reduce([page.present() for page in pages])
            self.present = None if present.all() else (present, pages[0].segment)

    def _add_pages(self, file: File, pages: list[TiffPage], first: TiffPage | None) -> None:
        base = self._levels[0][0]
        for page in pages:
            if page.is_mask:
                mask = Page(file, page)
                self._masks.setdefault(mask.shape, mask)
            elif _is_reduction(page, base.shape, base.bands, base.dtype) and (
                first is None or tiff_tags.may_be_level(page, first)
            ):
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
            if len(self._levels[0]) == 1:
                self.library = "GDAL"  # it converts colour spaces, and decodes a huge strip row by row
                return
            if tiff_tags.needs_conversion(first):  # GDAL would see the first page only
                raise ValueError("its channels lie in pages of a colour space that is not supported; save it as RGB")
        for page in [*(pages[0] for pages in self._levels), *self._masks.values()]:
            page.check_block()

    def _describe(self, tiff: TiffFile, frames: list[Any], planes: int, ome: Any) -> Header:
        first, pages = frames[0].keyframe, [level[0] for level in self._levels]
        names = tiff_tags.channel_names(tiff, ome, frames)
        roles = tiff_tags.roles(first, len(frames), names)
        details = {"compression": COMPRESSION(first.compression).name}
        if first.iccprofile:
            details |= ICC_DETAIL
        header = Header(
            tiff_tags.format_name(tiff.pages.first),
            pyramid([page.shape for page in pages], [page.block for page in pages]),
            pages[0].dtype,
            roles,
            masked="a mask" if self._masks else "missing tiles" if any(page.is_sparse for page in pages) else None,
            has_mask=bool(self._masks),
            palette=tiff_tags.palette(first) if first.photometric == PHOTOMETRIC.PALETTE else None,
            doubt_alpha=len(roles) > 2,
            details=details,
            names=names,
            orientation=int(first.tags.valueof(ORIENTATION, 1)),
            notes=first_plane_notes(planes),
            rules=frozenset(
                {"LERC masks"} if first.compression == COMPRESSION.LERC and first.dtype.kind == "f" else ()
            ),
        )
        set_pixel_size(header, *tiff_tags.pixel_sides(first, ome))
        unit = tiff_tags.imagej_unit(tiff)
        if header.pixel_size is None and unit not in ("", "pixel", "pixels", "inch"):
            header.notes += (f"its unit of length, {unit!r}, is unknown; give the size of a pixel with --pixel-size",)
        elif header.pixel_size and "\N{GREEK SMALL LETTER MU}" in unit:
            header.rules |= {"unit"}
        return header

    def take_missing_tiles_for_zeros(self) -> None:
        for pages in self._levels:
            for page in pages:
                page.missing_is_zero = True

    def lend_header(self, header: Header) -> None:
        """Complete the header of GDAL's reader of the same page."""
        own = self.header
        header.pixel_size = header.pixel_size if header.geo else own.pixel_size
        header.orientation, header.is_photograph = own.orientation, own.is_photograph
        header.names = header.names or (own.names if len(own.names) == len(header.roles) else ())
        header.notes, header.details = own.notes + header.notes, own.details | header.details
        header.rules |= own.rules | ({"unit"} if own.pixel_size and not header.geo else set())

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
    return pages + _subpages(pages[0])


def _subpages(page: TiffPage) -> list[TiffPage]:
    return [each.aspage() for each in page.pages or ()]


def _shape(page: TiffPage) -> tuple[int, int]:
    return page.imagelength, page.imagewidth


def _planes(series: Any) -> int:
    """How many pages it has, or would have if it did not keep all its planes behind the first."""
    return max(series.size // max(series.keyframe.size, 1), 1)


def _belongs(page: TiffPage, first: TiffPage) -> bool:
    """Whether a page is a mask or a level of the image that starts at `first`."""
    is_reduction = _is_reduction(page, _shape(first), first.samplesperpixel, first.dtype)
    return page.is_mask or (is_reduction and tiff_tags.may_be_level(page, first))


def _channels(series: Any) -> list[Any]:
    """The pages of a series that hold the bands of its first plane."""
    shape, axes = list(series.shape), list(series.axes)
    if series.is_truncated and ("C" in axes or axes[0] == "Q") and _planes(series) > 1:
        raise ValueError("its channels have no pages of their own, as in ImageJ's files over 4 GB; save it as OME-TIFF")
    while shape and np.prod(shape) > len(series):  # leave the axes that count pages
        shape.pop()
    axes = axes[: len(shape)]
    band_axis = "C" if "C" in axes else "Q" if axes == ["Q"] and shape[0] <= MAX_STACK else None
    numbers = np.arange(int(np.prod(shape))).reshape(shape)[tuple(slice(None) if a == band_axis else 0 for a in axes)]
    frames = [series[number] for number in np.atleast_1d(numbers).tolist()]
    if any(frame is None for frame in frames):
        raise ValueError("some of its bands are in other files; give the files as a list, or export them as one")
    return frames


def _is_reduction(page: TiffPage, shape: tuple[int, int], bands: int, dtype: np.dtype) -> bool:
    (height, width), rows, columns = shape, page.imagelength, page.imagewidth
    if (page.samplesperpixel, page.dtype) != (bands, dtype) or not 0 < rows * columns < height * width:
        return False
    return abs(rows * width - columns * height) <= 2 * (height + width)  # the same shape but for rounding

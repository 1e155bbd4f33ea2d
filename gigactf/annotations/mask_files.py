"""Open a mask and lay it on its image."""

from typing import Any

import numpy as np

from gigactf import sources, storage
from gigactf.annotations.masks import Mask, fit_mask, read_mask
from gigactf.annotations.names import Names
from gigactf.annotations.notes import Notes
from gigactf.annotations.packed import with_small_tiles
from gigactf.annotations.pairs import as_path
from gigactf.annotations.raw import RawLabels
from gigactf.annotations.text import refusal, unreadable
from gigactf.errors import ImageError, LabelError
from gigactf.grid import Window
from gigactf.sources.base import Source
from gigactf.sources.paths import SLIDE_SUFFIXES, kind_of
from gigactf.sources.stored import StoredSource


def open_mask(labels: Any, image: Source, names: Names, notes: Notes) -> RawLabels:
    if (path := as_path(labels)) and not storage.is_folder(path):
        _check_format(path)
    try:
        source = sources.open_image(labels, palette=False) if _takes_options(labels) else labels
        if source.info.format == "JPEG":
            raise _lossy(source.name)
        notes.of_image(source)
        palette = _palette(source)
        return read_mask(_lay(with_small_tiles(source), image, notes), image.shape, names, palette, notes)
    except ImageError as error:
        raise LabelError(str(error)) from None


def _lay(source: Source, image: Source, notes: Notes) -> Mask:
    same_grid = (source.info.geo, source.shape) == (image.info.geo, image.shape)
    if source.info.geo and image.info.geo and not same_grid:
        from gigactf.annotations.warping import warp_mask  # pyproj and rasterio are slow to import

        return warp_mask(source, image)
    canvas = Window.of(image.shape)
    scanned = image.info.scanned or canvas
    (rows, columns), (height, width) = source.shape, scanned.shape
    # QuPath knows only the scanned area, and exports it at no more than full resolution.
    if scanned != canvas and rows <= height and columns <= width and (mask := fit_mask(source, scanned)):
        notes.about(source.name, "is laid on its slide's scanned area, as QuPath exports it")
        return mask
    if mask := fit_mask(source, canvas):
        if source.shape != image.shape:
            notes.about(source.name, "has another size than its image, and is laid over the whole of it")
        return mask
    sizes = f"the mask is {columns} x {rows} px and {image.name} is {image.shape[1]} x {image.shape[0]} px"
    sizes += f" ({width} x {height} px scanned)" * (scanned != canvas)
    raise refusal(source.name, f"{sizes}, another aspect ratio; give a mask of the whole image, at any resolution")


def _takes_options(labels: Any) -> bool:
    return isinstance(labels, StoredSource) or not isinstance(labels, Source)


def _palette(source: Source) -> np.ndarray | None:
    return source.open().reader.header.palette if isinstance(source, StoredSource) else None


def _lossy(name: str) -> LabelError:
    return refusal(name, "is a JPEG, whose compression invents values along every edge; save masks as PNG or TIFF")


def _check_format(path: str) -> None:
    """Only formats that hold their own pixels: a VRT, under any name, would have us read other files and URLs."""
    try:
        head = storage.read_range(path, 0, 1024)
    except OSError as error:
        raise unreadable(path, error) from None
    if kind_of(head) == "JPEG":
        raise _lossy(path)
    # Two letters are a weak signature, and `open_image` looks for VRTs and slides first.
    is_bitmap = head.startswith((b"BM", b"GIF8")) and b"<VRTDataset" not in head and head[128:132] != b"DICM"
    if not (kind_of(head) or is_bitmap) or storage.name_of(path).lower().endswith(SLIDE_SUFFIXES):
        kinds = (
            "a TIFF, PNG, BMP or GIF mask, or shapes as .geojson, .json, .xml, .ndpa, .shp, .gpkg, .kml, .zip or .csv"
        )
        raise refusal(path, f"is not in a format that labels are read from; give {kinds}")

"""What the tags of a TIFF mean, with each vendor's ways."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
from defusedxml import ElementTree
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage

from gigactf.sources.reader import default_roles
from gigactf.sources.units import to_metres

# Screens, printers and office scanners stay under 5,000 dpi or so; such a figure says nothing about the specimen.
COARSEST_PIXEL = 0.0254 / 5000
RESOLUTION_UNITS: dict[int, float] = {
    RESUNIT.INCH: 0.0254,
    RESUNIT.CENTIMETER: 0.01,
    RESUNIT.MILLIMETER: 1e-3,
    RESUNIT.MICROMETER: 1e-6,
}
JPEG_CODECS = (COMPRESSION.JPEG, COMPRESSION.JPEG_2000_LOSSY, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000)


def format_name(page: TiffPage) -> str:
    names = {"Aperio SVS": page.is_svs, "OME-TIFF": page.is_ome, "QPTIFF": page.is_qpi, "GeoTIFF": page.is_geotiff}
    return next((name for name, applies in names.items() if applies), "BigTIFF" if page.parent.is_bigtiff else "TIFF")


def is_slide(page: TiffPage) -> bool:
    """Whether the page has a vendor's quirks that only OpenSlide knows."""
    return (
        page.is_ndpi
        or page.is_scn
        or page.is_bif
        or page.is_philips
        or page.compression == COMPRESSION.APERIO_JP2000_YCBC
        or page.parent.filename.lower().endswith((".scn", ".bif"))
        or page.software.startswith("MedScan")
        or b"<iScan" in bytes(page.tags.valueof(700, b""))
    )


def needs_conversion(page: TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in JPEG_CODECS or page.planarconfig == 2
    return page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB) or page.compression == COMPRESSION.OJPEG


def may_be_level(page: TiffPage, first: TiffPage) -> bool:
    """Not a label, macro or thumbnail, which slides store as strips."""
    if re.search(r"(?im)^(label|macro|thumbnail)\b", page.description):
        return False
    if first.is_svs:
        return page.is_tiled
    return page.is_tiled if first.is_tiled else page.is_reduced or page.is_subifd


def roles(tiff: TiffFile, pages: int) -> tuple[str, ...]:
    page = tiff.pages.first
    count = page.samplesperpixel * pages
    colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and page.samplesperpixel >= 3
    names = list(default_roles(count, colour))
    if page.photometric == PHOTOMETRIC.PALETTE:
        names[0] = "palette index"
    for index, extra in enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples)):
        if extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA) and index > 0 and "alpha" not in names:
            names[index] = "alpha"
    if names == ["band 1", "alpha"]:
        names[0] = "grey"
    channels = _channel_names(tiff, pages)
    return tuple(channels if len(channels) == count and all(channels) and not colour else names)


def _channel_names(tiff: TiffFile, pages: int) -> list[str]:
    if tiff.is_ome:
        return [channel.get("Name", "") for channel in _ome_pixels(tiff).findall("{*}Channel")]
    if tiff.is_qpi:
        return [
            ElementTree.fromstring(tiff.pages.get(n).aspage().description).findtext("Name", "") for n in range(pages)
        ]
    return []


def _ome_pixels(tiff: TiffFile) -> Any:
    return ElementTree.fromstring(tiff.ome_metadata).find("{*}Image/{*}Pixels")


def palette(page: TiffPage) -> np.ndarray | None:
    if page.colormap is None:
        return None
    colours: np.ndarray = page.colormap.T
    colours = colours >> 8 if colours.max() > 255 else colours  # some writers store 8 bits
    return np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8)


def pixel_size(tiff: TiffFile) -> float | None:
    page = tiff.pages.first
    if page.is_svs and (match := re.search(r"\|\s*MPP\s*=\s*([\d.,]+)", page.description)):
        return to_metres(match[1].replace(",", "."), "um")
    if tiff.is_ome and (size := (pixels := _ome_pixels(tiff)).get("PhysicalSizeX")):
        return to_metres(size, pixels.get("PhysicalSizeXUnit", "um"))
    if 282 not in page.tags or 283 not in page.tags:
        return None
    (x, per_x), (y, per_y) = page.tags[282].value[:2], page.tags[283].value[:2]
    if min(x, per_x, y, per_y) <= 0:
        return None
    in_units = math.sqrt(per_x / x * per_y / y)
    if tiff.is_imagej and (unit := (tiff.imagej_metadata or {}).get("unit")):
        return to_metres(in_units, str(unit).replace("\\u00B5", "u"))
    metres = to_metres(in_units * RESOLUTION_UNITS.get(page.resolutionunit, 0), "m")
    return metres if metres is not None and metres < COARSEST_PIXEL else None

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
        or "<iScan" in str(page.tags.valueof(700, ""))  # XMP is typed as bytes or as text
    )


def needs_conversion(page: TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in JPEG_CODECS or page.planarconfig == 2
    return page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB) or page.compression == COMPRESSION.OJPEG


def picture_name(page: TiffPage) -> str:
    match = re.search(r"(?im)^(label|macro|thumbnail)\b", page.description)
    return match[1] if match else ""


def may_be_level(page: TiffPage, first: TiffPage) -> bool:
    """Not a label, macro or thumbnail, which slides store as strips."""
    if picture_name(page):
        return False
    if first.is_svs:
        return page.is_tiled
    return page.is_tiled if first.is_tiled else page.is_reduced or page.is_subifd


def roles(page: TiffPage, pages: int, channels: tuple[str, ...]) -> tuple[str, ...]:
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
    return channels if channels and all(channels) and not colour else tuple(names)


def channel_names(tiff: TiffFile, pixels: Any, frames: list[Any]) -> tuple[str, ...]:
    """One for each band, or none. `pixels` is the OME element of the series."""
    names: list[str] = []
    if pixels is not None:
        names = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    elif tiff.is_qpi:
        names = [ElementTree.fromstring(frame.aspage().description).findtext("Name", "") for frame in frames]
    elif tiff.is_imagej:
        labels = (tiff.imagej_metadata or {}).get("Labels", [])
        names = [label.partition("\n")[0] for label in labels] if len(frames) > 1 else []
    return tuple(names) if len(names) == len(frames) * frames[0].keyframe.samplesperpixel else ()


def ome_pixels(tiff: TiffFile, number: int) -> Any:
    """The OME element of a series. tifffile skips the images that have no pages in this file."""
    if tiff.series[number].kind != "ome":
        return None
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image")
    remaining, pixels = iter(images), None
    for series in tiff.series[: number + 1]:
        pixels = next((image.find("{*}Pixels") for image in remaining if _describes(image, series)), None)
    return pixels


def _describes(image: Any, series: Any) -> bool:
    pixels = image.find("{*}Pixels")
    return pixels is not None and image.get("Name", "") == series.name


def palette(page: TiffPage) -> np.ndarray | None:
    if page.colormap is None:
        return None
    colours: np.ndarray = page.colormap.T
    colours = colours >> 8 if colours.max() > 255 else colours  # some writers store 8 bits
    return np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8)


def pixel_sides(page: TiffPage, pixels: Any) -> tuple[float | None, float | None]:
    """Metres across, and down where that is stated apart."""
    if page.is_svs and (match := re.search(r"\|\s*MPP\s*=\s*([\d.,]+)", page.description)):
        return to_metres(match[1].replace(",", "."), "um"), None
    if pixels is not None and pixels.get("PhysicalSizeX"):
        across, down = (
            to_metres(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "um")) for a in "XY"
        )
        return across, down
    return _from_resolution(page), None


def imagej_unit(tiff: TiffFile) -> str:
    """ImageJ writes what is not ASCII as Java's escapes."""
    unit = str((tiff.imagej_metadata or {}).get("unit", "")) if tiff.is_imagej else ""
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda escape: chr(int(escape[1], 16)), unit)


def _from_resolution(page: TiffPage) -> float | None:
    if 282 not in page.tags or 283 not in page.tags:
        return None
    (x, per_x), (y, per_y) = page.tags[282].value[:2], page.tags[283].value[:2]
    if min(x, per_x, y, per_y) <= 0:
        return None
    in_units = math.sqrt(per_x / x * per_y / y)
    if unit := imagej_unit(page.parent):
        return to_metres(in_units, unit)
    metres = to_metres(in_units * RESOLUTION_UNITS.get(page.resolutionunit, 0), "m")
    return metres if metres is not None and metres < COARSEST_PIXEL else None

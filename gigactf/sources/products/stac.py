"""STAC items, of version 1.0 and 1.1."""

from __future__ import annotations

import json
import math
import os
import posixpath
import re
from typing import Any
from urllib.parse import urljoin

from gigactf import storage
from gigactf.sources.cloud import QA_PIXEL, SCL
from gigactf.sources.products import landsat, sentinel
from gigactf.sources.products.base import BandFile, Product, Scaling, left_out_notes, read_description

PREVIEW_ROLES = {"thumbnail", "overview", "visual", "metadata"}
OFFSET_APPLIED = "earthsearch:boa_offset_applied"

_Json = dict[str, Any]


def read_item(path: str) -> Product:
    item = _parse(path)
    properties = item.get("properties") or {}
    assets = {key: asset for key, asset in item["assets"].items() if _is_raster(asset)}
    is_sentinel = str(properties.get("platform", "")).lower().startswith("sentinel-2")
    # A layer may be offered at several resolutions, and as JPEG 2000 too.
    layers: dict[str, str] = {}
    for key in sorted(assets, key=lambda key: (assets[key].get("gsd") or math.inf, "tif" not in _kind(assets[key]))):
        layers.setdefault(_layer_name(key, is_sentinel), key)
    layers = dict(sorted(layers.items(), key=lambda layer: list(assets).index(layer[1])))

    quality = next((name for name in (SCL, QA_PIXEL) if name in layers), None)
    data = [name for name, key in layers.items() if name != quality and not PREVIEW_ROLES & _roles(assets[key])]
    spectral = [name for name in data if _is_spectral(assets[layers[name]])]
    if is_sentinel:
        spectral = [name for name in sentinel.BANDS if name in layers]
    names = [name for name in spectral if name != "pan"] or data
    if not names:
        raise ValueError("it has no GeoTIFF or JPEG 2000 asset of data; give an item of imagery")
    bands = [_band_file(path, name, assets[layers[name]], properties, is_sentinel) for name in names]
    notes = left_out_notes([name for name in layers if name not in (*names, quality)])
    if properties.get(OFFSET_APPLIED) is False and any(offset for band in bands for _, offset in band.scaling):
        notes.append("its offset is subtracted, as it asks; some such items are wrong, and then dark land is negative")
    quality_file = BandFile(_resolve(path, assets[layers[quality]]["href"]), quality) if quality else None
    return Product("STAC item", bands, quality_file, notes)


def _parse(path: str) -> _Json:
    try:
        item = json.loads(read_description(path))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        item = None
    if not isinstance(item, dict) or item.get("type") != "Feature" or not isinstance(item.get("assets"), dict):
        raise ValueError("it is not an image, nor one STAC item; of a catalogue or a search, give the items one by one")
    return item


def _kind(asset: _Json) -> str:
    return str(asset.get("type") or posixpath.splitext(asset["href"].partition("?")[0])[1]).lower()


def _is_raster(asset: Any) -> bool:
    return isinstance(asset, dict) and isinstance(asset.get("href"), str) and bool(re.search("tif|jp2", _kind(asset)))


def _roles(asset: _Json) -> set[str]:
    return set(asset.get("roles") or ())


def _is_spectral(asset: _Json) -> bool:
    """One optical band, as against a colour composite or a by-product."""
    bands = asset.get("eo:bands") or [band for band in asset.get("bands") or () if any("eo:" in key for key in band)]
    return len(bands) == 1


def _layer_name(key: str, is_sentinel: bool) -> str:
    """The name that the same layer has in a downloaded folder."""
    name = key.removesuffix("-jp2")
    if is_sentinel:
        name = re.sub(r"[_-]\d\dm$", "", name)
        name = next((band for band, common in sentinel.BANDS.items() if common == name), name)
    return name.upper() if name.upper() in (SCL, QA_PIXEL) else name


def _band_file(item: str, name: str, asset: _Json, properties: _Json, is_sentinel: bool) -> BandFile:
    # Version 1.1 has one list of bands, and lets the asset state what they share.
    described = [asset | band for band in asset.get("raster:bands") or asset.get("bands") or [{}]]
    stated = [
        (band.get("scale", band.get("raster:scale")), band.get("offset", band.get("raster:offset")))
        for band in described
    ]
    scaling = tuple((float(scale or 1), float(offset or 0)) for scale, offset in stated)
    if all(scale is None and offset is None for scale, offset in stated):
        scaling = _usual_scaling(name, properties, is_sentinel)
    if properties.get(OFFSET_APPLIED):  # such items state the offset all the same
        scaling = tuple((scale, 0.0) for scale, _ in scaling)
    nodata = described[0].get("nodata", 0 if is_sentinel else None)
    names = tuple(str(band.get("name", "")) for band in asset.get("eo:bands") or asset.get("bands") or ())
    path = _resolve(item, asset["href"])
    return BandFile(path, name, scaling, None if nodata is None else float(nodata), names if all(names) else ())


def _usual_scaling(name: str, properties: _Json, is_sentinel: bool) -> tuple[Scaling, ...]:
    """Some catalogues leave the calibration to the mission's own documents."""
    if is_sentinel:
        baseline = properties.get("s2:processing_baseline") or properties.get("processing:version")
        if baseline is None and not properties.get(OFFSET_APPLIED):
            raise ValueError("it states neither an offset nor its processing baseline; give its files with --stack")
        return (sentinel.reflectance(-1000 if float(baseline or 0) >= 4 else 0),)
    if (
        str(properties.get("landsat:correction")).startswith("L2")
        and properties.get("landsat:collection_number") == "02"
    ):
        return (landsat.SURFACE_TEMPERATURE if name.startswith("lwir") else landsat.SURFACE_REFLECTANCE,)
    return ()


def _resolve(item: str, href: str) -> str:
    """An item from elsewhere can never name a file on this machine."""
    if storage.is_remote(href) or "://" in href:
        return storage.locate(href)
    if not storage.is_remote(item):
        return os.path.normpath(os.path.join(os.path.dirname(item), href))
    scheme, _, place = item.partition("://")
    target = urljoin(item, href) if scheme.startswith("http") else scheme + urljoin(f"http://{place}", href)[4:]
    if not target.startswith(f"{scheme}://"):
        raise ValueError(f"its asset {href!r:.120} is no URL; correct the item")
    return target

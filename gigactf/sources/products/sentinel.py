"""Sentinel-2 SAFE folders of level 1C and 2A."""

from __future__ import annotations

import re

from defusedxml import ElementTree

from gigactf import storage
from gigactf.sources.cloud import SCL
from gigactf.sources.products.base import BandFile, Product, Scaling, downloaded, inside, read_description

# In the order of the metadata's `band_id`, each with its usual key in STAC catalogues.
BANDS = {
    "B01": "coastal",
    "B02": "blue",
    "B03": "green",
    "B04": "red",
    "B05": "rededge1",
    "B06": "rededge2",
    "B07": "rededge3",
    "B08": "nir",
    "B8A": "nir08",
    "B09": "nir09",
    "B10": "cirrus",
    "B11": "swir16",
    "B12": "swir22",
}


def reflectance(offset: float, quantification: float = 10_000) -> Scaling:
    return 1 / quantification, offset / quantification


def read_sentinel(path: str) -> Product:
    root = ElementTree.fromstring(read_description(path))
    nodes = [(node.tag.rpartition("}")[2], node) for node in root.iter()]
    units = [float(node.text) for tag, node in nodes if re.fullmatch(r"((L2A_)?BOA_)?QUANTIFICATION_VALUE", tag)]
    # Since processing baseline 04.00, values are raised so that they can stand for negative reflectance.
    offsets = {
        int(node.get("band_id")): float(node.text)
        for tag, node in nodes
        if tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
    }
    listed = [node.text.strip() for tag, node in nodes if tag in ("IMAGE_FILE", "IMAGE_FILE_2A")]
    if not units or not listed:
        raise ValueError("its metadata lists no image files or no quantification value; download it again")
    if len({name.partition("/IMG_DATA/")[0] for name in listed}) > 1:
        raise ValueError("it holds several granules, as products before December 2016 do; download it as single tiles")

    # Level 2A repeats a band at 10, 20 and 60 m.
    copies: dict[str, list[str]] = {}
    for name in sorted(listed):
        copies.setdefault(re.sub(r"_\d\dm$", "", name).rpartition("_")[2], []).append(inside(path, name))
    files = {layer: _finest(stems) for layer, stems in copies.items()}
    bands = [
        BandFile(files[band], band, (reflectance(offsets.get(number, 0), units[0]),), 0)
        for number, band in enumerate(BANDS)
        if band in files
    ]
    quality = BandFile(files[SCL], SCL) if SCL in files else None
    level = storage.name_of(path).removeprefix("MTD_MSI").removesuffix(".xml")
    return downloaded(f"Sentinel-2 {level}", bands, quality, [name for name in files if name not in (*BANDS, SCL)])


def _finest(stems: list[str]) -> str:
    """The first that is there. The metadata leaves out the ending."""
    parts = [stem.partition("?") if storage.is_remote(stem) else (stem, "", "") for stem in stems]
    paths = [address + ending + mark + query for address, mark, query in parts for ending in (".jp2", ".tif")]
    return next(filter(storage.exists, paths), paths[0])

"""Satellite products: a description that says which files are the bands of a scene, and how they are calibrated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from gigactf import storage
from gigactf.sources.paths import LANDSAT_METADATA, SENTINEL_METADATA, product_metadata
from gigactf.sources.products.base import Product
from gigactf.sources.products.landsat import read_landsat
from gigactf.sources.products.sentinel import read_sentinel
from gigactf.sources.products.stac import read_item
from gigactf.sources.reader import Reader
from gigactf.sources.stack import stack


def open_product(path: str, open_file: Callable[[str], Reader], mask_cloud: bool) -> Reader:
    """Its bands on the grid of the finest. With `mask_cloud` its quality band is the last, and the header names it."""
    product = _describe(path)
    if not product.bands:
        raise ValueError("none of the bands that it lists is there; download it again")
    quality = product.quality if mask_cloud else None
    files = [*product.bands, *([quality] if quality else [])]
    if len({file.path for file in files}) < len(files):
        raise ValueError("it lists one file for several bands; give the files with --stack")
    readers = storage.for_each(open_file, [file.path for file in files], storage.is_remote(files[0].path))
    for file, reader in zip(files, readers, strict=True):
        header, count = reader.header, len(reader.header.roles)
        header.palette = None
        header.names = tuple(file.names) if len(file.names) == count else header.names
        header.nodata = None if file is quality else header.nodata if file.nodata is None else file.nodata
        if file.scaling and len(file.scaling) in (1, count):
            scales, offsets = zip(*file.scaling * (count // len(file.scaling)), strict=True)
            header.scaling = scales, offsets
    paths = [file.path for file in files]
    scene = stack(dict(zip(paths, readers, strict=True)), [file.name for file in files], range(len(product.bands)))
    notes = list(product.notes)
    if mask_cloud and not quality:
        notes.append("it has no SCL or QA_PIXEL band, so cloud is not masked")
    header = scene.header
    scene.header = replace(
        header,
        format=product.format,
        roles=readers[0].header.roles if len(readers) == 1 < len(header.names) else header.names,  # it may have alpha
        quality=quality and quality.name,
        details={"files": str(len(files))},
        notes=(*notes, *header.notes),
        # The description itself may be served anew each time, so what it says stands for it in the fingerprint.
        rules=header.rules | {repr([file[1:] for file in files])},
    )
    scene.files = paths
    return scene


def _describe(path: str) -> Product:
    if storage.is_folder(path):
        found = product_metadata(path)
        if len(found) > 1:
            raise ValueError(f"it holds {len(found)} scenes; name the metadata of one, such as {found[0]}")
        path = storage.join(path, found[0])
    name = storage.name_of(path)
    read = (
        read_sentinel if name in SENTINEL_METADATA else read_landsat if name.endswith(LANDSAT_METADATA) else read_item
    )
    return read(path)

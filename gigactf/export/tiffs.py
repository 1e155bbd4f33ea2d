"""Write a raster as a cloud-optimised GeoTIFF or as an OME-TIFF."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from typing import IO, Any, NamedTuple

import tifffile

from gigactf import ownership, storage
from gigactf.export.pyramid import Raster
from gigactf.export.targets import FILE
from gigactf.results.placement import category_names, tiff_placement
from gigactf.results.rasters import TILE, compress, page_options

CLASSIC = 3 << 30  # bytes of tiles, from which a file needs 64-bit offsets


class Spool(NamedTuple):
    """The tiles of one level, which wait on disk because levels are made together and stored apart."""

    shape: tuple[int, int]
    file: IO[bytes]
    sizes: list[int]


def write_cog(path: str, raster: Raster) -> None:
    """All the directories, then the levels from the smallest. GDAL's driver would compress each tile again."""
    with _writing(path, raster) as (scratch, spools, big):
        with tifffile.TiffWriter(scratch, bigtiff=big, ome=False) as tiff:
            for level, spool in enumerate(spools):
                tiff.write((b"" for _ in spool.sizes), shape=spool.shape, metadata=None, **_page(raster, level))
        with tifffile.TiffFile(scratch, mode="r+b") as tiff:
            for page, spool in reversed(list(zip(tiff.pages, spools, strict=True))):
                start = tiff.filehandle.seek(0, os.SEEK_END)
                shutil.copyfileobj(spool.file, tiff.filehandle)
                page.tags["TileOffsets"].overwrite(list(accumulate(spool.sizes[:-1], initial=start)))
                page.tags["TileByteCounts"].overwrite(spool.sizes)
    if raster.classes:
        storage.write_bytes(f"{path}.aux.xml", category_names(raster.classes))
    else:
        storage.remove(f"{path}.aux.xml")


def write_ome_tiff(path: str, raster: Raster) -> None:
    metadata: dict[str, Any] = {"axes": "YX", "Channel": {"Name": "labels" if raster.classes else "confidence"}}
    if raster.classes:
        metadata["MapAnnotation"] = {f"class_{c.id}": c.name for c in raster.classes}
    if size := raster.result.pixel_size:
        metadata |= {f"PhysicalSize{axis}": size * raster.scale * 1e6 for axis in "XY"}  # in OME's default unit
    with _writing(path, raster) as (scratch, spools, big), tifffile.TiffWriter(scratch, bigtiff=big, ome=True) as tiff:
        for level, spool in enumerate(spools):
            first = {"metadata": None} if level else {"metadata": metadata, "subifds": len(spools) - 1}
            tiff.write(map(spool.file.read, spool.sizes), shape=spool.shape, **first, **_page(raster, level))


@contextmanager
def _writing(path: str, raster: Raster) -> Iterator[tuple[str, list[Spool], bool]]:
    """A scratch path, the tiles, and whether they need a BigTIFF."""
    with ownership.writing(path, FILE) as scratch, ExitStack() as stack:
        spools = [
            Spool(shape, stack.enter_context(tempfile.TemporaryFile(dir=os.path.dirname(scratch))), [])
            for shape in raster.levels(TILE)
        ]
        for level, _, _, data in raster.tiles(TILE, compress):
            spools[level].sizes.append(spools[level].file.write(data))
        for spool in spools:
            spool.file.seek(0)
        yield scratch, spools, sum(sum(spool.sizes) for spool in spools) > CLASSIC


def _page(raster: Raster, level: int) -> dict[str, Any]:
    """tifffile's arguments."""
    result = raster.result
    page: dict[str, Any] = {"subfiletype": 1}
    if not level:
        page = tiff_placement(result.geo, result.pixel_size, raster.scale, raster.classes)
    return page_options(page, raster.classes, raster.dtype, raster.nodata) | {"software": ownership.SEAL}

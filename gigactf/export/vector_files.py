"""Write a layer in one of the formats for shapes. Each function returns the number of shapes."""

import gzip
import json
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
import shapely
from pyproj import CRS

from gigactf import ownership, storage
from gigactf.errors import StoreError
from gigactf.export.features import Layer
from gigactf.export.targets import FILE, scratch_folder, shapefile_parts

GZIP_FLAGS, GZIP_COMMENT = 3, b"\x10"  # the place of a byte of the header, and its value
SHAPEFILE_BYTES = 1 << 31
SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")  # a GIS adds them, and would use them on the new shapes
PROBE = 1 << 20  # bytes; more than an empty GeoPackage takes


def write_geojson(path: str, layer: Layer, crs: str | None) -> int:
    head: dict[str, Any] = {"type": "FeatureCollection", "generator": ownership.SEAL}
    if crs:
        head["crs"] = {"type": "name", "properties": {"name": _crs_name(crs)}}
    count = 0
    with (
        ownership.writing(path, FILE) as scratch,
        open(scratch, "wb") as plain,
        _zipping(plain) if path.lower().endswith(".gz") else plain as file,
    ):
        file.write(f'{json.dumps(head)[:-1]}, "features": ['.encode())
        for polygons, rows in layer.batches:
            for geometry, row in zip(shapely.to_geojson(polygons), rows, strict=True):
                feature = f'{{"type":"Feature","properties":{json.dumps(row)},"geometry":{geometry}}}'
                file.write(f"{',' * bool(count)}\n{feature}".encode())
                count += 1
        file.write(b"\n]}\n")
    return count


@contextmanager
def _zipping(plain: IO[bytes]) -> Iterator[gzip.GzipFile]:
    """With the seal as the header's comment. Python writes only a name there, which differs from one by a flag."""
    with gzip.GzipFile(ownership.SEAL, "wb", 4, plain, mtime=0) as file:
        yield file
    plain.seek(GZIP_FLAGS)
    plain.write(GZIP_COMMENT)


def _crs_name(wkt: str) -> str:
    authority = CRS(wkt).to_authority(min_confidence=100)
    if authority == ("EPSG", "4326"):  # which has latitude first
        return "urn:ogc:def:crs:OGC:1.3:CRS84"
    return "urn:ogc:def:crs:{}::{}".format(*authority) if authority else wkt


def write_geopackage(path: str, layer: Layer, crs: str | None) -> int:
    with ownership.writing(path, FILE) as scratch:
        write = partial(_write_with_gdal, scratch, path, layer, crs, "GPKG")
        # Older QGIS warns of version 1.4.
        write([], [], dataset_options={"VERSION": "1.2"}, layer_options={"DESCRIPTION": ownership.SEAL})
        write([], [], append=True)  # GDAL tells only on opening it again that it could not be made
        return sum(write(shapely.to_wkb(shapes), rows, append=True) for shapes, rows in layer.batches)


def write_flatgeobuf(path: str, layer: Layer, crs: str | None) -> int:
    """It cannot be added to, so GDAL takes all its shapes at once. They wait on disk until tracing needs no memory."""
    with ownership.writing(path, FILE) as scratch, scratch_folder(path) as folder:
        sizes: list[int] = []
        rows = []
        with tempfile.TemporaryFile(dir=folder) as spool:
            for batch, more in layer.batches:
                sizes += map(spool.write, shapely.to_wkb(batch))
                rows += more
                del batch
            spool.seek(0)
            shapes = list(map(spool.read, sizes))
        made, options = os.path.join(folder, "shapes.fgb"), {"DESCRIPTION": ownership.SEAL}
        _write_with_gdal(made, path, layer, crs, "FlatGeobuf", shapes, rows, layer_options=options)
        os.replace(made, scratch)
    return len(rows)


def write_shapefile(path: str, layer: Layer, crs: str | None) -> int:
    with scratch_folder(path) as folder, ExitStack() as moves:
        write = partial(_write_with_gdal, os.path.join(folder, "shapes.shp"), path, layer, crs, "ESRI Shapefile")
        write([], [], encoding="UTF-8")
        count = 0
        for shapes, rows in layer.batches:
            count += write(shapely.to_wkb(shapes), rows, append=True)
            if max(entry.stat().st_size for entry in os.scandir(folder)) >= SHAPEFILE_BYTES:
                raise StoreError(
                    f"{storage.public(path)}: a Shapefile holds 2 GB at most; write a .gpkg, or --simplify"
                )
        stale = [path[:-4] + ending for ending in SHAPEFILE_INDEXES]
        for part, kind in shapefile_parts(path).items():
            if os.path.exists(made := os.path.join(folder, f"shapes{part[-4:].lower()}")):
                os.replace(made, moves.enter_context(ownership.writing(part, kind)))
            else:
                stale.append(part)
        for part in stale:
            ownership.remove(part)
    return count


def _write_with_gdal(
    scratch: str,
    path: str,
    layer: Layer,
    crs: str | None,
    driver: str,
    shapes: Any,
    rows: list[dict[str, Any]],
    **options: Any,
) -> int:
    """`shapes` are WKB."""
    import pyogrio  # it loads a GDAL of its own

    columns: list[np.ndarray] = [np.array([row[field] for row in rows], kind) for field, kind in layer.fields.items()]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            # A Shapefile's numbers are text of a fixed width, from which a large one loses only zeros.
            warnings.filterwarnings("ignore", "Value .* of field area_m2 .* not successfully written")
            pyogrio.raw.write(
                scratch,
                np.array(shapes, object),
                columns,
                list(layer.fields),
                layer=None if driver == "ESRI Shapefile" else layer.name,
                driver=driver,
                geometry_type=layer.geometry,
                promote_to_multi=layer.geometry.startswith("Multi"),
                crs=crs,
                **options,
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        _try_to_grow(scratch, 2 * sum(map(len, shapes)) + PROBE * (1 + len(rows) // 1000))
        raise OSError(str(error).replace(scratch, path)) from None
    return len(rows)


def _try_to_grow(path: str, size: int) -> None:
    """Raises what the system has against a larger file. Of a full disk, GDAL says only that a table is missing."""
    with open(path, "ab") as file:
        for _ in range(0, size, PROBE):
            file.write(os.urandom(PROBE))  # which no file system can compress
        file.flush()
        os.fsync(file.fileno())

"""Write a layer as GeoJSON or as a GeoPackage. Each function returns the number of shapes."""

import gzip
import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import shapely
from pyproj import CRS

from gigactf import ownership
from gigactf.export.features import Layer
from gigactf.export.targets import FILE

GZIP_FLAGS, GZIP_COMMENT = 3, b"\x10"  # the place of a byte of the header, and its value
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
    import pyogrio  # it loads a GDAL of its own

    def write(polygons: np.ndarray, rows: list[dict[str, Any]], **options: Any) -> int:
        columns: list[np.ndarray] = [
            np.array([row[field] for row in rows], kind) for field, kind in layer.fields.items()
        ]
        shapes = shapely.to_wkb(polygons)
        try:
            pyogrio.raw.write(
                scratch,
                shapes,
                columns,
                list(layer.fields),
                layer=layer.name,
                driver="GPKG",
                geometry_type="MultiPolygon",
                promote_to_multi=True,
                crs=crs,
                **options,
            )
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            _try_to_grow(scratch, 2 * sum(map(len, shapes)) + PROBE * (1 + len(rows) // 1000))
            raise OSError(str(error).replace(scratch, path)) from None
        return len(rows)

    with ownership.writing(path, FILE) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        # Older QGIS warns of version 1.4.
        described = {"DESCRIPTION": ownership.SEAL}
        write(np.empty(0, object), [], dataset_options={"VERSION": "1.2"}, layer_options=described)
        write(np.empty(0, object), [], append=True)  # GDAL tells only on opening it again that it could not be made
        return sum(write(polygons, rows, append=True) for polygons, rows in layer.batches)


def _try_to_grow(path: str, size: int) -> None:
    """Raises what the system has against a larger file. Of a full disk, GDAL says only that a table is missing."""
    with open(path, "ab") as file:
        for _ in range(0, size, PROBE):
            file.write(os.urandom(PROBE))  # which no file system can compress
        file.flush()
        os.fsync(file.fileno())

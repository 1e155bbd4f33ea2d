"""Shapefile and GeoPackage.

GDAL picks a driver by content, and some drivers open other files and URLs. So it sees only a checked copy,
alone in a folder, whose first bytes no other driver accepts.
"""

import os
import shutil
import sqlite3
import tempfile
import warnings
from contextlib import closing

import pyogrio
import shapely

from gigactf import storage
from gigactf.annotations.coordinates import between
from gigactf.annotations.drawing import Drawing, check_count, check_crs
from gigactf.annotations.text import refusal

MAX_BYTES = 1 << 30

_UNREADABLE = (OSError, RuntimeError, ValueError, sqlite3.Error, shapely.errors.ShapelyError)


def read_gis(path: str) -> Drawing:
    try:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            copy = _copy_shapefile if storage.name_of(path).lower().endswith(".shp") else _copy_geopackage
            return _read_layers(path, copy(path, os.path.join(folder, "labels")))
    except _UNREADABLE as error:
        raise refusal(path, f"cannot read it ({error!s:.200}); save it again from your GIS") from None


def _copy(path: str, target: str) -> None:
    if storage.size_of(path) > MAX_BYTES:
        raise refusal(path, f"is past the limit of {MAX_BYTES >> 30} GB; save the shapes that you need to a new file")
    with storage.open_file(path) as source, open(target, "wb") as file:
        shutil.copyfileobj(source, file)


def _copy_shapefile(path: str, stem: str) -> str:
    _copy(path, stem + ".shp")
    head = storage.read_range(stem + ".shp", 0, 28)
    if not head.startswith(b"\0\0\x27\x0a"):
        raise refusal(path, "is not a Shapefile, whatever its name; save it as a Shapefile or GeoPackage")
    # GDAL would drop the missing shapes in silence.
    if 2 * int.from_bytes(head[24:]) > os.path.getsize(stem + ".shp"):
        raise refusal(path, "is cut short; copy it again")
    for suffix in (".shx", ".dbf", ".prj", ".cpg"):
        if part := next(filter(storage.exists, (path[:-4] + suffix, path[:-4] + suffix.upper())), None):
            _copy(part, stem + suffix)
        elif suffix in (".shx", ".dbf"):
            raise refusal(path, f"its {suffix} file is missing; keep all the files of a Shapefile in one folder")
    if os.path.exists(stem + ".prj"):
        check_crs(path, storage.read_bytes(stem + ".prj").decode("latin-1"))
    return stem + ".shp"


def _copy_geopackage(path: str, stem: str) -> str:
    copy = stem + ".gpkg"
    _copy(path, copy)
    head = storage.read_range(copy, 0, 72)
    if not head.startswith(b"SQLite format 3\0") or head[68:] not in (b"GPKG", b"GP10", b"GP11"):
        raise refusal(path, "is not a GeoPackage, whatever its name; save it as a GeoPackage or Shapefile")
    if os.path.isfile(path + "-wal"):  # the latest edits, while QGIS has it open
        _copy(path + "-wal", copy + "-wal")
    with closing(sqlite3.connect(copy)) as database:
        _check_tables(path, database)
    return copy


def _check_tables(path: str, database: sqlite3.Connection) -> None:
    """Plain SQLite lacks the modules and functions with which GDAL reaches outside, and so fails on their tables."""
    advice = "which is never read; save the layer to a new GeoPackage"
    for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall():
        try:
            database.execute('EXPLAIN SELECT * FROM "{}"'.format(name.replace('"', '""')))
        except sqlite3.OperationalError as error:
            raise refusal(path, f"{name!r:.80} is a virtual table or computed ({error!s:.80}), {advice}") from None
    # A view is a program, and may never end.
    views = {name.lower() for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'view'")}
    used = {name for name in views if name.startswith(("gpkg", "rtree"))} or views & {
        str(name).lower()
        for (name,) in database.execute(
            "SELECT table_name FROM gpkg_contents UNION SELECT table_name FROM gpkg_geometry_columns"
        )
    }
    if used:
        raise refusal(path, f"{min(used)!r:.80} is a view, {advice}")
    for row in database.execute("SELECT * FROM gpkg_spatial_ref_sys"):
        check_crs(path, " ".join(str(cell) for cell in row if "[" in str(cell) or "+" in str(cell)))


def _read_layers(path: str, copy: str) -> Drawing:
    drawing = Drawing(path, "gis")
    layers = [name for name, geometry in pyogrio.list_layers(copy) if geometry is not None]
    for layer in layers:
        check_count(path, len(drawing.shapes) + pyogrio.read_info(copy, layer, force_feature_count=True)["features"])
        meta, _, geometries, columns = pyogrio.raw.read(copy, layer=layer, force_2d=True, datetime_as_string=True)
        # GeoPackage's stand-ins for no CRS are called "Undefined ...".
        crs = None if '["Undefined' in (meta["crs"] or "") else meta["crs"]
        drawing.crs = drawing.crs or crs
        shapes = shapely.transform(shapely.from_wkb(geometries, on_invalid="fix"), between(crs, drawing.crs))
        values = {
            name: column.tolist()
            for name, column, kind in zip(meta["fields"], columns, meta["ogr_types"], strict=True)
            if kind.startswith(("OFTInteger", "OFTReal", "OFTString"))
        }
        for row, shape in enumerate(shapes):
            if shape is not None:
                drawing.add(shape, {name: column[row] for name, column in values.items()})
    if len(layers) > 1:
        drawing.notes.append(f"all of its {len(layers)} layers are read")
    return drawing

"""Shapefile and GeoPackage.

GDAL picks a driver by content, and some drivers open other files and URLs. So it sees only a checked copy,
alone in a folder, whose first bytes no other driver accepts.
"""

import os
import shutil
import sqlite3
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import pyogrio
import shapely

from gigactf import storage
from gigactf.annotations.coordinates import between
from gigactf.annotations.drawing import Drawing, check_count, check_crs
from gigactf.annotations.endings import SHAPEFILE_PARTS
from gigactf.annotations.qupath import interpret_qupath
from gigactf.annotations.text import refusal
from gigactf.annotations.zipped import MAX_BYTES

_UNREADABLE = (OSError, RuntimeError, ValueError, sqlite3.Error, shapely.errors.ShapelyError)


def read_gis(path: str, files: Mapping[str, str]) -> Drawing:
    """`files` has the name and location of each Shapefile or GeoPackage: `path` itself, or those unpacked from it."""
    drawing = Drawing(path, "gis")
    layers: list[str] = []  # of each shape
    for name, source in files.items():
        is_shapefile = name.lower().endswith(".shp")
        try:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                copy = (_copy_shapefile if is_shapefile else _copy_geopackage)(path, source, f"{folder}/labels")
                for layer, geometry in pyogrio.list_layers(copy):
                    if geometry is not None:
                        _read_layer(drawing, copy, layer)
                        layers += [Path(name).stem if is_shapefile else layer] * (len(drawing.shapes) - len(layers))
                    elif layer != "layer_styles":  # QGIS's own
                        drawing.remarks.append(f"its table {layer!r:.80} has no geometry, and is left out")
        except _UNREADABLE as error:
            if is_shapefile and isinstance(error, UnicodeDecodeError):
                cause = "its text is not UTF-8, and no .cpg file names its real encoding"
                raise refusal(path, f"{cause}; put a .cpg beside the .shp that holds it, such as 1252") from None
            raise refusal(path, f"cannot read it ({error!s:.200}); save it again from your GIS") from None
    drawing.set_layers(layers)
    interpret_qupath(drawing)
    return drawing


def _copy(path: str, source: str, target: str) -> None:
    if storage.size_of(source) > MAX_BYTES:
        raise refusal(path, f"is past the limit of {MAX_BYTES >> 30} GB; save the shapes that you need to a new file")
    with storage.open_file(source) as original, open(target, "wb") as file:
        shutil.copyfileobj(original, file)


def _copy_shapefile(path: str, source: str, stem: str) -> str:
    _copy(path, source, stem + ".shp")
    head = storage.read_range(stem + ".shp", 0, 28)
    if not head.startswith(b"\0\0\x27\x0a"):
        raise refusal(path, "is not a Shapefile, whatever its name; save it as a Shapefile or GeoPackage")
    # GDAL would drop the missing shapes in silence.
    if 2 * int.from_bytes(head[24:]) > os.path.getsize(stem + ".shp"):
        raise refusal(path, "is cut short; copy it again")
    for suffix in SHAPEFILE_PARTS:
        if part := next(filter(storage.exists, (source[:-4] + suffix, source[:-4] + suffix.upper())), None):
            _copy(path, part, stem + suffix)
        elif suffix in (".shx", ".dbf"):
            raise refusal(path, f"its {suffix} file is missing; keep all the files of a Shapefile in one folder")
    if os.path.exists(stem + ".prj"):
        check_crs(path, storage.read_bytes(stem + ".prj").decode("latin-1"))
    # With no encoding named here or in the table's header, GDAL would take Latin-1, which fits any bytes.
    if not os.path.exists(stem + ".cpg") and storage.read_range(stem + ".dbf", 29, 1) == b"\0":
        Path(stem + ".cpg").write_text("UTF-8")
    return stem + ".shp"


def _copy_geopackage(path: str, source: str, stem: str) -> str:
    copy = stem + ".gpkg"
    _copy(path, source, copy)
    head = storage.read_range(copy, 0, 72)
    if not head.startswith(b"SQLite format 3\0") or head[68:] not in (b"GPKG", b"GP10", b"GP11"):
        raise refusal(path, "is not a GeoPackage, whatever its name; save it as a GeoPackage or Shapefile")
    if os.path.isfile(source + "-wal"):  # the latest edits, while QGIS has it open
        _copy(path, source + "-wal", copy + "-wal")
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


def _read_layer(drawing: Drawing, copy: str, layer: str) -> None:
    features = pyogrio.read_info(copy, layer, force_feature_count=True)["features"]
    check_count(drawing.path, len(drawing.shapes) + features)
    meta, _, geometries, columns = pyogrio.raw.read(copy, layer=layer, force_2d=True, datetime_as_string=True)
    if not features:
        return
    # GeoPackage's stand-ins for no CRS are called "Undefined ...".
    crs = None if '["Undefined' in (meta["crs"] or "") else meta["crs"]
    if drawing.shapes and bool(crs) != bool(drawing.crs):
        drawing.remarks.append("layers that name no CRS are read in that of the others")
    drawing.crs = drawing.crs or crs
    shapes = shapely.transform(shapely.from_wkb(geometries, on_invalid="fix"), between(crs, drawing.crs))
    values = {
        name: column.tolist()
        for name, column, kind in zip(meta["fields"], columns, meta["ogr_types"], strict=True)
        if kind.startswith(("OFTInteger", "OFTReal", "OFTString"))
    }
    for row, shape in enumerate(shapes):
        drawing.add(shape, {name: column[row] for name, column in values.items()})

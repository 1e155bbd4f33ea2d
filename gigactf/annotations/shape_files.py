"""Choose the reader for a file of shapes."""

import os
import tempfile
from typing import Any

import numpy as np
import shapely

from gigactf import storage
from gigactf.annotations.drawing import Drawing, check_points, repair
from gigactf.annotations.dsa import is_dsa, read_dsa
from gigactf.annotations.endings import (
    GIS_ENDINGS,
    TABLE_ENDINGS,
    VECTOR_ENDINGS,
    XML_ENDINGS,
    ZIP_ENDINGS,
    is_frame,
    is_vector,
)
from gigactf.annotations.frames import read_frame
from gigactf.annotations.geojson import read_geojson
from gigactf.annotations.kml import read_kml
from gigactf.annotations.labelme import is_labelme, read_labelme
from gigactf.annotations.ndpa import read_ndpa
from gigactf.annotations.points import read_points
from gigactf.annotations.slide_xml import read_asap, read_layers
from gigactf.annotations.text import listing, parse_json, read_limited, refusal
from gigactf.annotations.xml_tree import parse_xml
from gigactf.annotations.zipped import unpack

_XML_READERS = {"ASAP_Annotations": read_asap, "Annotations": read_layers, "annotations": read_ndpa, "kml": read_kml}


def read_drawing(shapes: Any) -> Drawing:
    """`shapes` is a path, or a GeoDataFrame."""
    with np.errstate(all="ignore"):  # NaN and overflow are refused below
        drawing = read_frame(shapes) if is_frame(shapes) else _read_file(os.fspath(shapes))
    path = drawing.path
    if not drawing.shapes:
        raise refusal(path, f"holds no shapes to use{drawing.skipped_in_words()}; draw some, or leave this file out")
    check_points(path, shapely.get_coordinates(drawing.shapes))
    for index in np.flatnonzero(shapely.is_empty(repair(drawing.shapes))).tolist():
        drawing.not_labels.setdefault(index, "have no area or length")
    return drawing


def _read_file(path: str) -> Drawing:
    name = storage.name_of(path)
    if not is_vector(path):
        raise refusal(path, f"is not a file of shapes; give one of {listing(VECTOR_ENDINGS, 20)}")
    return _read_zip(path) if name.lower().endswith(ZIP_ENDINGS) else _read(path, {name: path})


def _read_zip(path: str) -> Drawing:
    """Shapefiles and GeoPackages are the layers of one drawing. A file of another format must be alone."""
    with tempfile.TemporaryDirectory() as folder:
        files = unpack(path, folder)
        layers = {name: copy for name, copy in files.items() if name.lower().endswith(GIS_ENDINGS)}
        if not layers and len(files) != 1:
            cause = f"holds several files of shapes ({listing(files)})" if files else "holds no file of shapes"
            raise refusal(path, f"{cause}; unpack it, and give the file or folder that you need")
        drawing = _read(path, layers or files)
    if layers and (others := [name for name in files if name not in layers]):
        drawing.remarks.append(f"only its Shapefiles and GeoPackages are read, not {listing(others)}")
    return drawing


def _read(path: str, files: dict[str, str]) -> Drawing:
    """`files` has the name and location of what `path` holds."""
    name, source = next(iter(files.items()))
    if name.lower().endswith(GIS_ENDINGS):
        from gigactf.annotations.gis import read_gis  # pyogrio loads a GDAL of its own

        return read_gis(path, files)
    if name.lower().endswith(TABLE_ENDINGS):
        return read_points(path, read_limited(path, source))
    if name.lower().endswith(XML_ENDINGS):
        tree = parse_xml(path, read_limited(path, source))
        if tree.root.tag not in _XML_READERS:
            cause = f"starts with <{tree.root.tag:.60}>, so it is not from ASAP, ImageScope, HALO or NDP.view, nor KML"
            raise refusal(path, f"{cause}; export GeoJSON")
        return _XML_READERS[tree.root.tag](tree)
    document = parse_json(path, read_limited(path, source))
    return (read_labelme if is_labelme(document) else read_dsa if is_dsa(document) else read_geojson)(path, document)

"""GeoPandas' GeoDataFrame and GeoSeries, read as a file from a GIS is. GeoPandas itself is never imported."""

from typing import Any

import shapely

from gigactf.annotations.drawing import Drawing, check_count
from gigactf.annotations.endings import FRAME_NAME
from gigactf.annotations.qupath import interpret_qupath
from gigactf.annotations.text import refusal


def read_frame(frame: Any) -> Drawing:
    frame = frame if hasattr(frame, "columns") else frame.to_frame("geometry")
    if not hasattr(frame, "geometry"):
        raise refusal(FRAME_NAME, "has no active geometry column; choose one with set_geometry")
    check_count(FRAME_NAME, len(frame))
    drawing = Drawing(FRAME_NAME, "gis", crs=frame.crs and frame.crs.to_wkt())
    table = frame.drop(columns=frame.geometry.name)
    # An index with a name is an attribute, as in a saved file: `dissolve` puts the class there.
    if named := [name for name in table.index.names if name is not None and name not in table.columns]:
        table = table.reset_index(named)
    columns = {str(name): column.astype(object).where(column.notna(), None).tolist() for name, column in table.items()}
    for row, shape in enumerate(shapely.force_2d(frame.geometry.to_numpy())):
        drawing.add(shape, {name: values[row] for name, values in columns.items()})
    interpret_qupath(drawing)
    return drawing

"""A CSV of points: a row for each, under a header that names the columns of its coordinates."""

import re

import shapely

from gigactf.annotations.coordinates import LON_LAT
from gigactf.annotations.drawing import NO_GEOMETRY, Drawing, check_count
from gigactf.annotations.names import fold, tidy
from gigactf.annotations.text import parse_table, refusal

# The titles of the x and y columns, and the CRS that they imply.
_AXES = (
    ("lon|long|lng|longitude", "lat|latitude", LON_LAT),
    ("x|easting|point_x|xcoord", "y|northing|point_y|ycoord", None),
)
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")

_Rows = list[tuple[int, list[str]]]  # the line number and cells of each


def read_points(path: str, data: bytes) -> Drawing:
    table = parse_table(path, data)
    start, axes, crs = _find_header(path, table)
    header = [tidy(title) for title in table[start][1]]
    rows = [(line, row) for line, row in table[start + 1 :] if row != table[start][1]]
    check_count(path, len(rows))
    for line, row in rows:
        if any(row[len(header) :]):
            raise refusal(path, f"line {line} has more cells than the header; put quotes around those that hold commas")
        row += [""] * (len(header) - len(row))

    drawing = Drawing(path, "unstated", crs=crs, no_class="add a column that holds the class")
    placed = [(line, row) for line, row in rows if any(fold(row[axis]) not in _MISSING for axis in axes)]
    drawing.skipped[NO_GEOMETRY] = len(rows) - len(placed)
    _check_commas(path, [(line, row[axis]) for line, row in placed for axis in axes])
    fields = [(column, title) for column, title in enumerate(header) if column not in axes]
    if len({title for _, title in fields if title}) < sum(bool(title) for _, title in fields):
        raise refusal(path, "two of its columns have the same title; rename or delete one")
    for line, row in placed:
        attributes = {title: row[column] for column, title in fields if title and fold(row[column]) not in _MISSING}
        drawing.add(shapely.Point([_number(path, line, row[axis]) for axis in axes]), attributes)
    return drawing


def _find_header(path: str, table: _Rows) -> tuple[int, tuple[int, int], str | None]:
    """Its place among the rows, the columns of x and y, and their CRS."""
    for start, (_, row) in enumerate(table[:20]):  # titles may come first
        for *patterns, crs in _AXES:
            xs, ys = ([n for n, title in enumerate(row) if re.fullmatch(p, fold(title))] for p in patterns)
            if len(xs) == len(ys) == 1:
                return start, (xs[0], ys[0]), crs
    advice = "for points, title one column x and one y, or lon and lat; give a CSV of pairs alone, with no images"
    raise refusal(path, f"has no header that names its coordinates; {advice}")


def _check_commas(path: str, cells: list[tuple[int, str]]) -> None:
    """A comma is a decimal mark if some number shows that it cannot mark thousands."""
    with_commas = [(line, cell) for line, cell in cells if "," in cell]
    if with_commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for _, cell in with_commas):
        line, cell = with_commas[0]
        cause = f"line {line} has {cell!r}, whose comma may mark thousands or decimals"
        raise refusal(path, f"{cause}; write numbers like 1234.5")


def _number(path: str, line: int, cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise refusal(path, f"line {line} has {cell!r:.40} for a coordinate; write numbers like 1234.5") from None

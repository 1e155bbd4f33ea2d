"""The figures that drawing tools offer, as shapely geometry. Points are N x 2 arrays of x and y."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely


def as_points(rows: Any) -> np.ndarray:
    """From rows of x, y and perhaps z, as numbers or text."""
    return np.array([(float(row[0]), float(row[1])) for row in map(_as_row, rows)]).reshape(-1, 2)


def _as_row(row: Any) -> Sequence[Any]:
    if not isinstance(row, list | tuple):  # the digits of a text would pass for x and y
        raise TypeError("a point is not a list of numbers")
    return row


def stroke(points: np.ndarray) -> Any:
    """A line, or a dot if it goes nowhere; None if there are no points."""
    if not len(points):
        return None
    return shapely.linestrings(points) if np.ptp(points, axis=0).any() else shapely.points(points[0])


def outline(points: np.ndarray, holes: Sequence[np.ndarray] = ()) -> Any:
    """A polygon, or a stroke if there are too few points for one."""
    return shapely.Polygon(points, holes) if len(points) > 2 else stroke(points)


def ellipse(centre: np.ndarray, radii: Sequence[float] | np.ndarray) -> Any:
    circle = shapely.Point(0, 0).buffer(1, quad_segs=32)
    return shapely.transform(circle, lambda points: points * radii + centre)

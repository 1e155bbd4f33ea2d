"""What the page may ask a session to do. Each edit is a JSON object with an `action`."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from gigactf.annotations.drawing import check_points, reading_geometry
from gigactf.annotations.figures import as_points, outline, stroke
from gigactf.annotations.names import parse_colour
from gigactf.annotations.text import refusal
from gigactf.session.session import Session

MAX_POINTS = 100_000  # of a stroke
SMOOTHING = 0.03  # of a brush's radius: how far its outline may stray, for a smaller file


def apply_edit(session: Session, edit: Any) -> None:
    match edit:
        case {"action": "paint", "image": str(stem), "class": str(name)}:
            session.paint(stem, name, _shape(edit))
        case {"action": "erase", "image": str(stem)}:
            session.erase(stem, _shape(edit))
        case {"action": "undo", "image": str(stem)}:
            session.undo(stem)
        case {"action": "redo", "image": str(stem)}:
            session.redo(stem)
        case {"action": "add class", "class": str(name)}:
            session.add_class(name)
        case {"action": "rename class", "class": str(name), "name": str(new_name)}:
            session.change_class(name, new_name)
        case {"action": "recolour class", "class": str(name), "colour": str(colour)} if parse_colour(colour):
            session.change_class(name, colour=parse_colour(colour))
        case {"action": "remove class", "class": str(name)}:
            session.remove_class(name)
        case {"action": "label", "image": str(stem)}:
            session.start_run([stem])
        case {"action": "label all"}:
            session.start_run()
        case {"action": "cancel"}:
            if session.run:
                session.run.cancel()
        case _:
            raise refusal("the edit", "is of no known kind; reload the page")


def _shape(edit: dict[str, Any]) -> Any:
    """A polygon of `points`, or with a `radius` the trace of a brush along them. Both are in image pixels."""
    with reading_geometry("the edit", "the stroke"):
        points, radius = as_points(edit["points"]), float(edit.get("radius", 0))
        if not 0 < len(points) <= MAX_POINTS or radius < 0:
            raise ValueError(f"it needs 1 to {MAX_POINTS:,} points, and no negative radius")
        check_points("the edit", np.append(points, radius))
        if not radius:
            return outline(points.round(2))
        trace = stroke(points).simplify(SMOOTHING * radius).buffer(radius, quad_segs=6)
        return shapely.set_precision(trace, 0.01)

"""Compare a result with the classes that someone gave to a sample of its points."""

import math
from typing import Any

import numpy as np
import shapely

from gigactf import storage
from gigactf.annotations.class_field import choose_class_field
from gigactf.annotations.drawing import Drawing
from gigactf.annotations.names import fold, parse_id
from gigactf.annotations.placing import OFF_IMAGE, Frame, Placer, outside, simple_parts
from gigactf.annotations.shape_files import read_drawing
from gigactf.annotations.text import listing, refusal
from gigactf.export.estimators import Estimate, estimate
from gigactf.export.features import SAMPLE_FIELDS
from gigactf.export.grids import BLOCK, LabelGrid
from gigactf.export.sampling import LEAST, Strata
from gigactf.grid import Window
from gigactf.results.result import Result

FEW = 30  # points in a stratum, under which the normal approximation is poor


def assess(result: Result, path: str, class_field: str | None) -> dict[str, Any]:
    drawing, grid = read_drawing(path), LabelGrid.of(result)
    drawing = drawing.without(drawing.not_labels)
    if not drawing.shapes:
        raise refusal(path, f"holds no points{drawing.skipped_in_words()}; draw them with 'gigactf export --sample'")
    drawn_from = _take_checksums(drawing)
    points, answers, left_out = _classified_points(result, drawing, class_field)
    given = _positions_at(result, grid, points)
    left_out["lie on no-data"] = int(np.sum(given < 0))
    names, true = _positions_of(result, path, answers)
    counts = np.zeros((len(names),) * 2, int)
    np.add.at(counts, (given[given >= 0], true[given >= 0]), 1)

    strata, others = Strata.of(result, grid), len(names) - len(result.classes)
    mapped, sampled = np.pad(strata.areas, (0, others)), counts.sum(1)
    if lacking := [name for name, area, count in zip(names, mapped, sampled, strict=True) if area and count < LEAST]:
        cause = f"under {LEAST} classified points lie in what the result calls {listing(lacking)}"
        raise refusal(path, f"{cause}; classify every point that 'gigactf export --sample' drew")

    notes = drawing.remarks + [f"left out {count:,} that {why}" for why, count in left_out.items() if count]
    if drawn_from - {strata.checksum}:
        notes.append("they were drawn from other labels than this result's, so the estimates may be biased; draw anew")
    elif not drawn_from:
        notes.append("'export --sample' did not draw them; the estimates hold only if they are random in each class")
    if others:
        notes.append(f"the result has no class {listing(names[-others:])}, so those points count as its mistakes")
    if few := [name for name, count in zip(names, sampled, strict=True) if 0 < count < FEW]:
        notes.append(f"under {FEW} points lie in {listing(few)}, so the intervals may be too narrow")
    notes = [f"{storage.public(path)}: {note}." for note in notes]
    return _report(result, strata, names, counts) | {"notes": result.caveats() + notes}


def _take_checksums(drawing: Drawing) -> set[int]:
    """Those of the labels that the points came from. Our own fields go, so that they are not taken for the class."""
    found = set()
    for row in drawing.attributes:
        measured = row.get("measurements")
        _, checksum = ((measured if isinstance(measured, dict) else row).pop(field, None) for field in SAMPLE_FIELDS)
        found.add(parse_id(str(checksum)))
    return {checksum for checksum in found if checksum is not None}


def _classified_points(
    result: Result, drawing: Drawing, class_field: str | None
) -> tuple[np.ndarray, list[int | str], dict[str, int]]:
    """Their x and y in image pixels, their classes, and how many shapes were left out for each reason."""
    if not class_field and drawing.class_field not in drawing.fields() and "class" in drawing.fields():
        class_field = "class"
    if drawing.space != "qupath" and not drawing.fields():
        drawing.no_class = "fill in each point's field 'class', and save the file"
    classes = drawing.column(choose_class_field(drawing, class_field))
    frame = Frame(storage.public(result.path), result.image_shape, result.geo, result.origin)
    placed = Placer(drawing).place(frame)
    missing = len(drawing.shapes) - len(placed.indices)
    if not len(placed.indices):
        raise outside(drawing, frame, missing)
    parts, owners = simple_parts(placed.shapes)
    is_point = shapely.get_dimensions(parts) == 0
    if not is_point.any():
        raise refusal(drawing.path, "holds no points; draw them with 'gigactf export --sample', and classify them")
    answers = [classes[owner] for owner in placed.indices[owners[is_point]]]
    left_out = {
        "have no class, which biases the estimates if they were the hard ones": answers.count(None),
        OFF_IMAGE: missing,
        "are lines or polygons": int(np.sum(~is_point)),
        **drawing.skipped,
    }
    points = shapely.get_coordinates(parts[is_point])[[answer is not None for answer in answers]]
    return points, [answer for answer in answers if answer is not None], left_out


def _positions_at(result: Result, grid: LabelGrid, points: np.ndarray) -> np.ndarray:
    """The place among the result's classes of the label under each point; -1 for no-data."""
    columns, rows = (points // grid.scale).astype(int).T
    by_id, positions = {c.id: k for k, c in enumerate(result.classes)}, np.full(len(points), -1)
    for index in np.lexsort((columns, rows // BLOCK)):
        label = Window.tile(int(rows[index]), int(columns[index]), 1, 1).clip(Window.of(grid.shape))
        if label.area:
            positions[index] = by_id.get(grid.read(label).item(), -1)
    return positions


def _positions_of(result: Result, path: str, answers: list[int | str]) -> tuple[list[str], np.ndarray]:
    """The result's class names and then any others among the answers; and the place of each answer in that list."""
    names = [c.name for c in result.classes]
    places = {str(c.id): k for k, c in enumerate(result.classes)}
    places |= {fold(name.rstrip("*.")): k for k, name in enumerate(names)}
    places |= {fold(name): k for k, name in enumerate(names)}
    for answer in dict.fromkeys(map(str, answers)):
        if places.setdefault(fold(answer), places.get(fold(answer.rstrip("*.")), len(names))) == len(names):
            names.append(answer)
    positions = np.array([places[fold(str(answer))] for answer in answers], int)
    if len(answers) and positions.min() >= len(result.classes):
        cause = f"none of its classes ({listing(names[len(result.classes) :])}) is one of the result's"
        raise refusal(path, f"{cause}; use {listing(names[: len(result.classes)], 12)}, or give --class-field")
    return names, positions


def _report(result: Result, strata: Strata, names: list[str], counts: np.ndarray) -> dict[str, Any]:
    mapped = np.pad(strata.areas, (0, len(names) - len(result.classes)))
    found, metres = estimate(counts, mapped), mapped.sum() if result.pixel_size else math.nan

    def cells(name: str, shares: Estimate, index: Any, unit: float) -> dict[str, float | None]:
        return {name: _number(shares.value[index] * unit), f"{name}_ci95": _number(shares.margin[index] * unit)}

    classes = [
        {
            "id": result.classes[k].id if k < len(result.classes) else None,
            "class": name,
            "points": int(counts[k].sum()),
            **cells("users_accuracy", found.users, k, 100),
            **cells("producers_accuracy", found.producers, k, 100),
            "mapped_pixels": round(strata.pixels[k]) if k < len(result.classes) else 0,
            **cells("pixels", found.areas, k, strata.pixels.sum()),
            "mapped_area_m2": float(mapped[k]) if result.pixel_size else None,
            **cells("area_m2", found.areas, k, metres),
        }
        for k, name in enumerate(names)
    ]
    return {
        "points": int(counts.sum()),
        **cells("accuracy", found.overall, (), 100),
        "classes": classes,
        "counts": counts.tolist(),
        "proportions": found.proportions.tolist(),
    }


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)

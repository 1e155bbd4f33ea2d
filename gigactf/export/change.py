"""What each class became between two results of one place: a from-to raster and its table."""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gigactf import storage
from gigactf.annotations.names import fold
from gigactf.annotations.text import listing
from gigactf.classes import LabelClass
from gigactf.errors import GigactfError
from gigactf.export.amounts import is_slide
from gigactf.export.grids import LabelGrid, packed
from gigactf.export.pyramid import Raster
from gigactf.export.regridding import regridded
from gigactf.export.request import names_a_file
from gigactf.export.runs import totals_by_band
from gigactf.export.targets import FILE, check_target, sweep_beside
from gigactf.export.tiffs import write_cog
from gigactf.grid import Window
from gigactf.results.result import Result
from gigactf.results.tables import AREA_COLUMNS, area_cells, table_kind, write_csv

RASTER, TABLE = "change.tif", "change.csv"
COLUMNS = ("value", "from", "to", "changed", "pixels", "share", *AREA_COLUMNS)
TABLE_KIND = table_kind(COLUMNS, COLUMNS[:-1])
MOST = 255  # classes, whose pairs then fit in 16 bits
FINER = 0.99  # labels under this share of the others' size are finer
PALE = 0.25  # the strength of an unchanged class's colour, so that changes stand out


class Change(NamedTuple):
    rows: list[dict[str, Any]]  # as in the table
    notes: list[str]


def change(before: Result, after: Result, out: str | None, overwrite: bool) -> Change:
    if out is not None:
        if names_a_file(out):
            raise GigactfError(f"{storage.public(out)}: this names a file; name a folder for {RASTER} and {TABLE}")
        for result, (name, kind) in product((before, after), ((RASTER, FILE), (TABLE, TABLE_KIND))):
            check_target(result, storage.join(out, name), overwrite, kind)
    classes, notes = _legend(before, after)
    base = after if _label_size(after, before) < FINER * _label_size(before, after) else before
    grid, count = _pairs(before, after, base, classes), len(classes)

    # By the class before and the class after, where 0 is no-data.
    totals = totals_by_band(grid, list(range((count + 1) ** 2))).sum(0).reshape(2, count + 1, count + 1)
    areas = totals[int(base.pixel_size is not None)]
    if not areas[1:, 1:].any():
        raise GigactfError(
            f"{storage.public(before.path)} and {storage.public(after.path)}: no place has a label in both; "
            "give two results of one place"
        )
    if alone := (areas[0, 1:].sum() + areas[1:, 0].sum()) / areas.flat[1:].sum():
        notes.append(f"Left out {alone:.2%} of the labelled area, which is no-data or missing in one of the two.")
    if (before.geo, before.label_scale, before.shape) != (after.geo, after.label_scale, after.shape):
        notes.append(
            f"The two grids differ; the raster and the pixel counts are on that of {storage.public(base.path)}."
        )

    columns = COLUMNS[:-1] if is_slide(base) else COLUMNS
    counted = np.array([[not (a.ignored and b.ignored) for b in classes] for a in classes])
    whole, rows, legend, values = areas[1:, 1:][counted].sum(), [], [], {}
    for i, j in np.argwhere(totals[0, 1:, 1:]).tolist():
        old, new, (pixels, metres) = classes[i], classes[j], totals[:, i + 1, j + 1].tolist()
        values[(i + 1) * (count + 1) + j + 1] = value = i * count + j + 1
        share = float(areas[i + 1, j + 1] / whole) if counted[i, j] else None
        cells = (
            value,
            old.name,
            new.name,
            i != j,
            round(pixels),
            share,
            *area_cells(metres if base.pixel_size else None),
        )
        rows.append(dict(zip(columns, cells, strict=False)))
        red, green, blue = (round(255 - (255 - part) * (PALE if i == j else 1)) for part in new.colour)
        legend.append(LabelClass(value, f"{old.name} to {new.name}", (red, green, blue)))
    if out is not None:
        sweep_beside(path := storage.join(out, RASTER))
        write_cog(path, Raster.of(base, grid.recoded(values), legend, False, False, Window.of(base.image_shape)))
        write_csv(storage.join(out, TABLE), columns, (list(row.values()) for row in rows))
    return Change(rows, before.caveats() + after.caveats() + notes)


def _key(label: LabelClass) -> str:
    return fold(label.name)


def _legend(before: Result, after: Result) -> tuple[list[LabelClass], list[str]]:
    """The classes of `before`, and then those that only `after` has; and a note if they differ."""
    old, new = ({_key(c): c for c in result.classes} for result in (before, after))
    classes, both = [*old.values(), *(c for key, c in new.items() if key not in old)], old.keys() & new.keys()
    names = f"{storage.public(before.path)} and {storage.public(after.path)}"
    if not both:
        has = " and ".join(f"({listing(c.name for c in result.classes)})" for result in (before, after))
        raise GigactfError(f"{names}: their classes, {has}, share no name; label both with one model")
    if len(classes) > MOST:
        raise GigactfError(f"{names}: they have over {MOST} classes between them; label both with one model")
    notes = []
    if alone := [c.name for c in classes if _key(c) not in both]:
        notes.append(f"Only one of the two results has the class {listing(alone)}, so all of it counts as change.")
    return classes, notes


def _label_size(result: Result, other: Result) -> float:
    """In a unit that the two share."""
    if result.pixel_size and other.pixel_size:
        return result.label_scale * result.pixel_size
    return result.label_scale


def _pairs(before: Result, after: Result, base: Result, classes: list[LabelClass]) -> LabelGrid:
    """On the grid of `base`: `before * (len(classes) + 1) + after`, each by its place from 1, with 0 for no-data."""
    places, radix = {_key(c): k + 1 for k, c in enumerate(classes)}, len(classes) + 1
    old, new = (
        regridded(result, LabelGrid.of(result).recoded({c.id: places[_key(c)] for c in result.classes}), base)
        for result in (before, after)
    )
    dtype = np.min_scalar_type(radix**2)

    def read(window: Window) -> np.ndarray:
        pairs = np.multiply(old(window), radix, dtype=dtype)
        pairs += new(window)
        return pairs

    return replace(LabelGrid.of(base), read=packed(read, base.shape), nodata=0, dtype=dtype)

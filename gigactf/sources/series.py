"""Which of the images in a file is read."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from gigactf.sources.base import Series
from gigactf.sources.reader import Header

# As scanners and Bio-Formats name them: "macro image", "slide.vsi - overview". Not "macrophages" or "label-free".
PICTURE = re.compile(
    r"(?:^|[\s_#/:-])(label|barcode|macro|overview|thumbnail|preview)(?:[\s_]*(?:image|picture))?[\s_#\d]*$", re.I
)
LABELS = ("label", "barcode")


def choose_series(series: Sequence[Series], wanted: int | str | None) -> int:
    """The one that is asked for, or else the largest that is no picture of the glass slide."""
    kinds = [_kind(each) for each in series] if len(series) > 1 else [None]  # alone, "label" is a mask's name
    if wanted is None:
        scans = [number for number, kind in enumerate(kinds) if kind is None]
        if not scans:
            raise ValueError(f"it holds no scan, only {_listed(series, range(len(series)))}; choose with --series")
        return max(scans, key=lambda number: math.prod(series[number].shape))
    matches = [number for number, each in enumerate(series) if wanted in (number, each.name)]
    if len(matches) != 1:
        raise ValueError(
            f"it has no single series {wanted!r}; give --series one of {_listed(series, range(len(series)))}"
        )
    if kinds[matches[0]] in LABELS:
        raise ValueError(f"series {wanted!r} is the slide's label, which can identify a patient; choose another")
    return matches[0]


def record_series(header: Header, series: Sequence[Series], chosen: int, wanted: int | str | None) -> None:
    if len(series) < 2:
        return
    header.series, header.chosen_series = tuple(series), chosen
    if chosen:
        header.rules |= {f"series {chosen}"}
    others = [number for number, each in enumerate(series) if number != chosen and _kind(each) is None]
    if others and wanted is None:
        header.notes += (
            f"it holds {len(series)} images, of which series {_listed(series, [chosen])} is read and not "
            f"{_listed(series, others)}; --series chooses another",
        )


def _kind(series: Series) -> str | None:
    match = PICTURE.search(series.name)
    return match[1].lower() if match else None


def _listed(series: Sequence[Series], numbers: Sequence[int]) -> str:
    shown = ", ".join(f"{number} ({series[number]})" for number in numbers[:4])
    return shown + (f" and {len(numbers) - 4} more" if len(numbers) > 4 else "")

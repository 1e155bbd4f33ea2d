"""The table at the head of the report: a row for each image."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gigactf.results.folder import partial_in_words
from gigactf.results.words import UNFAMILIAR, format_area, format_share

CLASSES = 12  # the largest have columns; the cards and areas.csv have all
FORMATS = {"share": format_share, "area_m2": format_area}


class ClassColumns(NamedTuple):
    name: str
    colour: Sequence[int]
    measures: list[str]  # the keys of FORMATS for which some image has a figure


class Cell(NamedTuple):
    text: str
    value: float | str | None  # what it is sorted by
    alarming: bool = False


def class_columns(summaries: Iterable[dict[str, Any]]) -> list[ClassColumns]:
    """Classes go by name, since the results in a folder may come from several models."""
    pixels: Counter[str] = Counter()
    colours, known = {}, set()
    for summary in summaries:
        for row in summary["areas"]:
            pixels[row["class"]] += row["pixels"]
            colours[row["class"]] = summary["colours"][str(row["id"])]
            known |= {(row["class"], measure) for measure in FORMATS if row[measure] is not None}
    columns = [ClassColumns(name, colours[name], [m for m in FORMATS if (name, m) in known]) for name in pixels]
    largest = dict(pixels.most_common(CLASSES))
    return [column for column in columns if column.name in largest and column.measures]


def cells(stem: str, summary: dict[str, Any], columns: Sequence[ClassColumns]) -> list[Cell]:
    """The image, its mean confidence, its unfamiliar share, and then the classes."""
    confidence, unfamiliar = summary["mean_confidence"], summary["unfamiliar_share"]
    partial = partial_in_words(summary) is not None
    areas = {row["class"]: row for row in summary["areas"]}
    figures = [(measure, areas.get(column.name, {}).get(measure)) for column in columns for measure in column.measures]
    return [
        Cell(f"{stem} (partial)" if partial else stem, stem, partial),
        Cell("" if confidence is None else f"{confidence:.0f}%", confidence),
        Cell(format_share(unfamiliar), unfamiliar, unfamiliar >= UNFAMILIAR),
        *(Cell(FORMATS[measure](value), value) for measure, value in figures),
    ]

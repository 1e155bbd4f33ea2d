"""One list of classes from the ids, names and colours of all the label files of a dataset."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from gigactf.annotations.meanings import Meaning, Meanings, find_meanings
from gigactf.annotations.names import Names, colour_name, fold
from gigactf.annotations.notes import Notes
from gigactf.annotations.numbering import default_name, number_classes
from gigactf.annotations.raw import Key, RawLabels, name_of_set
from gigactf.annotations.text import listing, refusal
from gigactf.classes import Colour, LabelClass


class Legend(NamedTuple):
    classes: list[LabelClass]
    positions: list[dict[Key, int]]  # for each file


def make_legend(
    files: Sequence[RawLabels],
    names: Names,
    known: Sequence[LabelClass] | None,
    earlier: Sequence[LabelClass],
    notes: Notes,
) -> Legend:
    training = known is None
    meanings = find_meanings(files, names, earlier if known is None else known, training, notes)
    classes = number_classes(files, meanings, names, earlier) if known is None else list(known)
    positions = _positions(files, meanings, classes, names)
    _check_pixels(files, positions, classes, training)
    if training:
        if any(names.values()) and (unnamed := [c.id for c in classes if c.name == default_name(c.id)]):
            notes.add(f"The labels hold ids that the classes file does not name: {listing(unnamed)}.")
        if gone := [c.name for c in earlier if c.id not in {new.id for new in classes}]:
            notes.add(f"These classes of the earlier model have no labels now, and are left out: {listing(gone)}.")
    for file, placed in zip(files, positions, strict=True):
        if not any(file.pixels[key] for key in placed):
            notes.about(file.name, "labels no pixel of its image")
    return Legend(classes, positions)


def _positions(
    files: Sequence[RawLabels], meanings: Meanings, classes: Sequence[LabelClass], names: Names
) -> list[dict[Key, int]]:
    @cache  # thousands of images may share a file, and so its classes
    def position(origin: str, meaning: Meaning, colour: Colour | None) -> int:
        name = meaning if isinstance(meaning, str) else names.get(meaning)
        matches = (
            [c for c in classes if name is not None and fold(c.name) == fold(name)]
            or [c for c in classes if c.id == meaning and (name is None or c.name == default_name(c.id))]
            or [c for c in classes if c.colour == colour and colour_name(c.colour) in (name, c.name)]
        )
        if not matches:
            has = listing((f"{c.id} {c.name}" for c in classes), 12)
            cause = f"holds class {name or meaning!r:.80}, which the model lacks (it has {has})"
            raise refusal(origin, f"{cause}; use the model's classes, or train with this one")
        return classes.index(matches[0]) + 1

    return [
        {
            key: position(file.name, meaning, key if isinstance(key, tuple) else file.colours.get(key))
            for key, meaning in meant.items()
        }
        for file, meant in zip(files, meanings, strict=True)
    ]


def _check_pixels(
    files: Sequence[RawLabels], positions: list[dict[Key, int]], classes: Sequence[LabelClass], training: bool
) -> None:
    drawn = [
        (position, file.pixels[key], file.name)
        for file, placed in zip(files, positions, strict=True)
        for key, position in placed.items()
    ]
    filled = {position for position, pixels, _ in drawn if pixels}
    if not filled:
        raise refusal(
            name_of_set(files), "no pixel is labelled (0 in a mask is unlabelled); check that these are the labels"
        )
    if not training:
        return
    for position, label in enumerate(classes, 1):
        if position in filled:
            continue
        cause = f"class {label.name!r} (id {label.id}) has no pixels"
        for name in (name for place, _, name in drawn if place == position):
            raise refusal(name, f"{cause}, as its shapes lie outside the image or under others; move or delete them")
        has = listing(classes[place - 1].name for place in sorted(filled))
        raise refusal(
            name_of_set(files), f"{cause} (the labels hold {has}); label some, or drop it from the classes file"
        )
    if len(classes) < 2:
        cause = f"holds a single class, {classes[0].name!r}, and what is not labelled is unknown, not background"
        raise refusal(name_of_set(files), f"{cause}; label at least two classes")

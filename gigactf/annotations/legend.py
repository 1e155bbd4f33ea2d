"""One list of classes from the ids, names and colours of all the label files of a dataset."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from gigactf.annotations.names import Names, colour_name, fold, tidy
from gigactf.annotations.raw import Key, RawLabels
from gigactf.annotations.text import listing, refusal
from gigactf.classes import MAX_CLASSES, MAX_ID, Colour, LabelClass, default_colour

BLACK = (0, 0, 0)

Meaning = int | str  # a class id, or the name of a class that has none yet
Meanings = list[dict[Key, Meaning]]  # for each file; a key that is absent is unlabelled


class Legend(NamedTuple):
    classes: list[LabelClass]
    positions: list[dict[Key, int]]  # for each file
    notes: list[str]


def make_legend(files: Sequence[RawLabels], names: Names, known: Sequence[LabelClass] | None) -> Legend:
    notes: list[str] = []
    meanings = _meanings(files, names, known or (), notes)
    if known is None:
        unnamed = {meaning for meant in meanings for meaning in meant.values() if isinstance(meaning, int)} - set(names)
        if names and unnamed:
            notes.append(f"The labels hold ids that the classes file does not name: {listing(sorted(unnamed))}.")
        names = _with_background(files, meanings, names, notes)
        classes = _new_classes(files, meanings, names)
    else:
        classes = list(known)
    positions = [
        {key: _position(file, key, meaning, classes, names) for key, meaning in meant.items()}
        for file, meant in zip(files, meanings, strict=True)
    ]
    _check_pixels(files, positions, classes, training=known is None)
    return Legend(classes, positions, notes)


def _default_name(number: int) -> str:
    return f"class {number}"


def _whole(files: Sequence[RawLabels]) -> str:
    return files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")


def _palettes_disagree(files: Sequence[RawLabels]) -> bool:
    """Some editors number each file's colours anew, and then only the colours say which class is which."""
    palettes = [{(k, c) for k, c in file.colours.items() if k is None or isinstance(k, int)} for file in files]
    if any(len({colour for _, colour in palette}) < len(palette) for palette in palettes):
        return False
    entries = set().union(*palettes)
    return len({colour for _, colour in entries}) < len(entries)


def _meanings(files: Sequence[RawLabels], names: Names, known: Sequence[LabelClass], notes: list[str]) -> Meanings:
    by_colour = _palettes_disagree(files)
    if by_colour:
        notes.append("The masks' palettes number the same colours differently, so classes are told by colour.")
    keys = [
        {key: key if isinstance(key, str) or not by_colour else file.colours.get(key, key) for key in file.pixels}
        for file in files
    ]
    known_ids = {c.id for c in known}
    colours = {key for file in keys for key in file.values() if isinstance(key, tuple)} - {BLACK}
    # Grey masks are often saved with three equal bands.
    greys_are_ids = all(len(set(c)) == 1 and c not in names and (not known or c[0] in known_ids) for c in colours)
    ids = {fold(name): key for key, name in names.items() if isinstance(key, int)}

    def meaning(key: Key) -> Meaning | None:
        if key is None or (key == BLACK and key not in names):
            return 0 if 0 in names or 0 in known_ids else None
        if isinstance(key, tuple):
            key = key[0] if greys_are_ids and key not in names else names.get(key, colour_name(key))
        return ids.get(fold(key), tidy(key)) if isinstance(key, str) else key

    return [{key: meant for key, read_as in file.items() if (meant := meaning(read_as)) is not None} for file in keys]


def _with_background(files: Sequence[RawLabels], meanings: Meanings, names: Names, notes: list[str]) -> Names:
    """Make a class of zero where the masks hold one other value alone."""
    present = {meaning for meant in meanings for meaning in meant.values()}
    blanks = [(meant, key) for file, meant in zip(files, meanings, strict=True) for key in file.pixels.keys() - meant]
    if len(present) != 1 or 0 in present or not blanks:
        return names
    for meant, key in blanks:
        meant[key] = 0
    notes.append(f"The masks hold only 0 and {present.pop()}, so 0 is taken as a second class, not as unlabelled.")
    return {0: "other" if "background" in map(fold, names.values()) else "background", **names}


def _new_classes(files: Sequence[RawLabels], meanings: Meanings, names: Names) -> list[LabelClass]:
    table = {key: name for key, name in names.items() if isinstance(key, int)}
    spellings = [name for key, name in names.items() if fold(name) not in map(fold, table.values())]
    colours: dict[Meaning, set[Colour]] = {}
    for file, meant in zip(files, meanings, strict=True):
        for key, meaning in meant.items():
            if isinstance(meaning, str):
                spellings.append(meaning)
            elif not 0 <= meaning <= MAX_ID:
                raise refusal(file.name, f"class id {meaning} is not from 0 to {MAX_ID}; renumber the classes")
            else:
                table.setdefault(meaning, _default_name(meaning))
            colour = key if isinstance(key, tuple) else file.colours.get(key)
            # Shades of grey are how ids look, not colours that someone chose.
            if colour is not None and (isinstance(meaning, str) or len(set(colour)) > 1):
                colours.setdefault(fold(meaning) if isinstance(meaning, str) else meaning, set()).add(colour)
    named = {fold(name): name for name in sorted(spellings, key=lambda name: (name.isupper(), name), reverse=True)}
    if len(table) + len(named) > MAX_CLASSES:
        cause = f"{len(table) + len(named)} classes are more than the limit of {MAX_CLASSES}"
        raise refusal(_whole(files), f"{cause}; label classes, not single objects")
    free = (number for number in count(1) if number not in table)
    for folded in sorted(named.keys() - map(fold, table.values())):
        table[next(free)] = named[folded]

    ids = sorted(table)
    given = [min(colours.get(n, set()) | colours.get(fold(table[n]), set()), default=None) for n in ids]
    classes = []
    taken = {colour for colour in given if given.count(colour) == 1}
    for position, (number, colour) in enumerate(zip(ids, given, strict=True)):
        if colour is None or given.count(colour) > 1:
            colour = next((c for c in map(default_colour, range(position, 2 * MAX_CLASSES)) if c not in taken), BLACK)
            taken.add(colour)
        classes.append(LabelClass(number, table[number], colour))
    return classes


def _position(file: RawLabels, key: Key, meaning: Meaning, classes: Sequence[LabelClass], names: Names) -> int:
    name = meaning if isinstance(meaning, str) else names.get(meaning)
    colour = key if isinstance(key, tuple) else file.colours.get(key)
    matches = (
        [c for c in classes if name is not None and fold(c.name) == fold(name)]
        or [c for c in classes if c.id == meaning and (name is None or c.name == _default_name(c.id))]
        or [c for c in classes if c.colour == colour and colour_name(c.colour) in (name, c.name)]
    )
    if not matches:
        has = listing((f"{c.id} {c.name}" for c in classes), 12)
        cause = f"holds class {name or meaning!r:.80}, which the model lacks (it has {has})"
        raise refusal(file.name, f"{cause}; use the model's classes, or train with this one")
    return classes.index(matches[0]) + 1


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
            _whole(files), "no pixel is labelled (0 in a mask is unlabelled); check that these are the labels"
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
        raise refusal(_whole(files), f"{cause} (the labels hold {has}); label some, or drop it from the classes file")
    if len(classes) < 2:
        cause = f"holds a single class, {classes[0].name!r}, and what is not labelled is unknown, not background"
        raise refusal(_whole(files), f"{cause}; label at least two classes")

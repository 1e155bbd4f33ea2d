"""The id, name and colour of each class of a new model."""

from collections import Counter
from collections.abc import Sequence
from itertools import count, pairwise

from gigactf.annotations.meanings import BLACK, Meaning, Meanings
from gigactf.annotations.names import Names, fold
from gigactf.annotations.raw import RawLabels, name_of_set
from gigactf.annotations.text import refusal
from gigactf.classes import MAX_CLASSES, MAX_ID, Colour, LabelClass, default_colour


def default_name(number: int) -> str:
    return f"class {number}"


def number_classes(
    files: Sequence[RawLabels], meanings: Meanings, names: Names, earlier: Sequence[LabelClass]
) -> list[LabelClass]:
    """Ids that the labels or `names` state stay. Other classes take their id in `earlier`, or else a free one."""
    table = _stated_ids(files, meanings, names, earlier)
    spellings = {name for name in names.values() if name}
    spellings |= {meaning for meant in meanings for meaning in meant.values() if isinstance(meaning, str)}
    named = {fold(name): name for name in sorted(spellings, key=lambda name: (name.isupper(), name), reverse=True)}
    unnumbered = sorted(named.keys() - map(fold, table.values()))
    if len(table) + len(unnumbered) > MAX_CLASSES:
        cause = f"{len(table) + len(unnumbered)} classes are more than the limit of {MAX_CLASSES}"
        raise refusal(name_of_set(files), f"{cause}; label classes, not single objects")

    earlier_ids = {fold(c.name): c.id for c in earlier}
    # The id of a class that has gone is not given again, as older results still hold it.
    taken = {*table, *names, *earlier_ids.values()}
    free = (number for number in count(1) if number not in taken)
    entries = [(earlier_ids[name] if name in earlier_ids else next(free), named[name]) for name in unnumbered]
    entries = sorted([*table.items(), *entries])
    _check_against(earlier, entries, name_of_set(files))
    colours = _choose_colours(entries, _given_colours(files, meanings), earlier)
    return [LabelClass(number, name, colour) for (number, name), colour in zip(entries, colours, strict=True)]


def _stated_ids(
    files: Sequence[RawLabels], meanings: Meanings, names: Names, earlier: Sequence[LabelClass]
) -> dict[int, str]:
    table = {key: name for key, name in names.items() if name and isinstance(key, int)}
    earlier_names = {c.id: c.name for c in earlier}
    background = "other" if "background" in map(fold, [*table.values(), *earlier_names.values()]) else "background"
    for file, meant in zip(files, meanings, strict=True):
        for number in meant.values():
            if isinstance(number, str) or number in table:
                continue
            if not 0 <= number <= MAX_ID:
                raise refusal(file.name, f"class id {number} is not from 0 to {MAX_ID}; renumber the classes")
            table[number] = earlier_names.get(
                number, background if file.is_mask and not number else default_name(number)
            )
    return table


def _check_against(earlier: Sequence[LabelClass], entries: list[tuple[int, str]], origin: str) -> None:
    """No id may change its class, and no class its id. A class that had no name may gain one."""
    by_id, by_name = {c.id: c for c in earlier}, {fold(c.name): c for c in earlier}
    for number, name in entries:
        before = by_name.get(fold(name)) or by_id.get(number)
        if before and (before.id != number or fold(before.name) not in (fold(name), default_name(number))):
            cause = f"id {number} is {name!r} here, but the earlier model has {before.name!r} as id {before.id}"
            raise refusal(origin, f"{cause}; use that model's ids and names, or train without it")
    for (number, name), (following, other) in pairwise(entries):
        if number == following:
            cause = f"{name!r} and {other!r} would both take id {number} from the earlier model"
            raise refusal(origin, f"{cause}; rename one, or train without that model")


def _given_colours(files: Sequence[RawLabels], meanings: Meanings) -> dict[Meaning, set[Colour]]:
    """The colours that the files give each id, and each folded name."""
    colours: dict[Meaning, set[Colour]] = {}
    for file, meant in zip(files, meanings, strict=True):
        for key, meaning in meant.items():
            colour = key if isinstance(key, tuple) else file.colours.get(key)
            # Greys, and ids stored in a band, are how ids look and not colours that someone chose.
            is_an_id = isinstance(meaning, int) and colour and (len(set(colour)) == 1 or sum(colour) in (1, meaning))
            if colour and not is_an_id:
                colours.setdefault(meaning, set()).add(colour)
    folded: dict[Meaning, set[Colour]] = {}
    for meaning, own in colours.items():
        folded.setdefault(fold(meaning) if isinstance(meaning, str) else meaning, set()).update(own)
    return folded


def _choose_colours(
    entries: list[tuple[int, str]], given: dict[Meaning, set[Colour]], earlier: Sequence[LabelClass]
) -> list[Colour]:
    """The earlier model's, else the files' where it tells the class apart, else an unused one."""
    kept = {c.id: c.colour for c in earlier}
    wishes = {
        number: min(given.get(number, set()) | given.get(fold(name), set()), default=None)
        for number, name in entries
        if number not in kept
    }
    uses = Counter([*wishes.values(), *kept.values()])
    chosen = kept | {number: colour for number, colour in wishes.items() if colour and uses[colour] == 1}
    for position, (number, _) in enumerate(entries):
        if number not in chosen:
            unused = (c for c in map(default_colour, range(position, 2 * MAX_CLASSES)) if c not in chosen.values())
            chosen[number] = next(unused, BLACK)
    return [chosen[number] for number, _ in entries]

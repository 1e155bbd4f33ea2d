"""What the ids, names and colours in a dataset's label files stand for, and which of them are unlabelled."""

from collections.abc import Collection, Sequence

from gigactf.annotations.names import REGION_CLASS, Names, colour_name, fold, tidy
from gigactf.annotations.notes import Notes
from gigactf.annotations.raw import Key, RawLabels, name_of_set
from gigactf.annotations.text import listing, refusal
from gigactf.classes import Colour, LabelClass

BLACK = (0, 0, 0)
VOID_IDS = (255, 65_535)  # the usual mark of pixels to ignore, in 8 and 16 bits
VOID_NAMES = ("__ignore__", REGION_CLASS)  # LabelMe's and QuPath's
SMALL_ID = 100  # a few values from here up are more often shades of grey than ids
DOUBTFUL_ZERO = (0.5, 0.9)  # a smaller share of a mask is gaps between regions, and a larger one lies around marks

Meaning = int | str  # a class id, or the name of a class that has none yet
Meanings = list[dict[Key, Meaning]]  # for each file; a key that is absent is unlabelled
_Masks = list[tuple[RawLabels, dict[Key, Meaning]]]


def find_meanings(
    files: Sequence[RawLabels], names: Names, model: Sequence[LabelClass], training: bool, notes: Notes
) -> Meanings:
    """`model` is the classes of the model that is evaluated, or of the one that training follows."""
    meanings = _read_keys(files, names, model, notes)
    masks = _masks(files, meanings)
    # In training, a classes file says more about these masks than an earlier model does.
    stated = set(names) if training and names else {*names, *(c.id for c in model)}
    for void in VOID_IDS:
        if void not in stated and _is_void(void, masks, training):
            notes.add(
                f"{void} beside small ids is taken as unlabelled, which leaves out {_share(void, masks):.1%} of the "
                "masks' pixels; to make it a class, name it in --classes."
            )
            _leave_out(void, masks)
    if 0 not in stated and any(0 in meant.values() for _, meant in masks):
        drawn = {m for file, meant in zip(files, meanings, strict=True) if not file.is_mask for m in meant.values()}
        others = drawn | (_held(masks) - {0})
        if training and len(others) == 1 and 0 not in drawn:
            notes.add(f"The masks hold only 0 and {others.pop()}, so 0 is taken as a second class, not as unlabelled.")
        else:
            if training and not names:
                _check_zero(masks)
            notes.add(f"0 (black) is unlabelled, which leaves out {_share(0, masks):.1%} of the masks' pixels.")
            _leave_out(0, masks)
    if no_data := sum(file.no_data for file, _ in masks):
        share = no_data / _pixels(masks)
        notes.add(f"No-data, transparent and negative values leave out {share:.1%} of the masks' pixels.")
    return meanings


def _read_keys(files: Sequence[RawLabels], names: Names, model: Sequence[LabelClass], notes: Notes) -> Meanings:
    """A mask's zero, or black, is id 0 for now."""
    by_colour = _palettes_disagree(files)
    if by_colour:
        notes.add("The masks' palettes number the same colours differently, so classes are told by colour.")
    keys = [
        {key: key if isinstance(key, str) or not by_colour else file.colours.get(key, key) for key in file.pixels}
        for file in files
    ]
    distinct = {key for file in keys for key in file.values()}
    colour_ids = _ids_in_colours({key for key in distinct if isinstance(key, tuple)} - {BLACK}, names, model)
    ids = {fold(name): key for key, name in names.items() if name and isinstance(key, int)}
    model_names = {c.colour: c.name for c in model}

    table: dict[Key, Meaning] = {}
    left_out = set()
    for key in distinct:
        value = 0 if key is None else key
        if isinstance(value, tuple) and value not in names:
            value = 0 if value == BLACK else colour_ids.get(value, value)
        if fold(value) in VOID_NAMES if isinstance(value, str) else names.get(value, "") is None:
            left_out.add(colour_name(value) if isinstance(value, tuple) else str(value))
            continue
        if isinstance(value, tuple):
            value = names.get(value) or model_names.get(value) or colour_name(value)
        table[key] = ids.get(fold(value), tidy(value)) if isinstance(value, str) else value
    meanings = [{key: table[read_as] for key, read_as in file.items() if read_as in table} for file in keys]
    if left_out:
        masks = _masks(files, meanings)
        pixels = sum(count for file, meant in masks for key, count in file.pixels.items() if key not in meant)
        share = f" ({pixels / _pixels(masks):.1%} of the masks' pixels)" if pixels else ""
        notes.add(f"These are marked as unlabelled, and left out: {listing(sorted(left_out))}{share}.")
    return meanings


def _palettes_disagree(files: Sequence[RawLabels]) -> bool:
    """Some editors number each file's colours anew, and then only the colours say which class is which."""
    palettes = [{(k, c) for k, c in file.colours.items() if k is None or isinstance(k, int)} for file in files]
    if any(len({colour for _, colour in palette}) < len(palette) for palette in palettes):
        return False
    entries = set().union(*palettes)
    return len({colour for _, colour in entries}) < len(entries)


def _ids_in_colours(colours: set[Colour], names: Names, model: Sequence[LabelClass]) -> dict[Colour, int]:
    """The id of each colour, if three bands only serve to store ids."""
    ids = {colour: max(colour) for colour in colours}
    bands = {band for colour in colours for band in range(3) if colour[band]}
    if len(bands) > 1 and all(sum(colour) == 1 for colour in colours):  # one-hot
        ids = {colour: colour.index(1) + 1 for colour in colours}
    elif len(bands) == 1:  # all in red, say
        if not (_are_small(set(ids.values()) - set(VOID_IDS)) or set(ids.values()) <= set(names)):
            return {}
    elif any(len(set(colour)) > 1 for colour in colours):  # not greys
        return {}
    model_ids = {c.id for c in model}
    told_by_colour = any(
        c.name == colour_name(c.colour) or ids[c.colour] not in model_ids for c in model if c.colour in colours
    )
    return {} if told_by_colour or colours & set(names) else ids


def _are_small(ids: Collection[int]) -> bool:
    """Low numbers, or so many that they must be a count."""
    return bool(ids) and max(ids) < max(SMALL_ID, 2 * len(ids))


def _masks(files: Sequence[RawLabels], meanings: Meanings) -> _Masks:
    return [(file, meant) for file, meant in zip(files, meanings, strict=True) if file.is_mask]


def _held(masks: _Masks) -> set[Meaning]:
    return {meaning for _, meant in masks for meaning in meant.values()}


def _is_void(void: int, masks: _Masks, training: bool) -> bool:
    """Whether the masks use this id for pixels to ignore, and not as white."""
    holders = [(file, meant) for file, meant in masks if void in meant.values()]
    others = {meaning for meaning in _held(masks) if isinstance(meaning, int)} - {void}
    if not holders or not _are_small(others - {0, *VOID_IDS}) or (training and len(others) < 2):
        return False
    if _held(holders) <= {0, void}:
        cause = f"holds {void} where other masks hold {listing(sorted(others - {0}))}, so it may or may not be a class"
        choice = f'give --classes a file with {{"{void}": "its name"}}, or {{"{void}": null}} if it is unlabelled'
        raise refusal(name_of_set([file for file, _ in holders]), f"{cause}; {choice}")
    return True


def _check_zero(masks: _Masks) -> None:
    doubtful = [(file, meant) for file, meant in masks if file.zero_in_doubt]
    ids = sorted(meaning for meaning in _held(doubtful) - {0} if isinstance(meaning, int))
    if len(ids) > 1 and DOUBTFUL_ZERO[0] <= (share := _share(0, doubtful)) <= DOUBTFUL_ZERO[1]:
        cause = f"0 covers {share:.0%} of the masks, beside ids {listing(ids)}, so it may be a class or unlabelled"
        choice = 'give --classes a file with {"0": "background"} if 0 is a class, or {"0": null} if 0 is unlabelled'
        raise refusal(name_of_set([file for file, _ in doubtful]), f"{cause}; {choice}")


def _pixels(masks: _Masks) -> int:
    return sum(sum(file.pixels.values()) + file.no_data for file, _ in masks)


def _share(number: int, masks: _Masks) -> float:
    covered = sum(file.pixels[key] for file, meant in masks for key, meaning in meant.items() if meaning == number)
    return covered / max(_pixels(masks), 1)


def _leave_out(number: int, masks: _Masks) -> None:
    for _, meant in masks:
        for key in [key for key, meaning in meant.items() if meaning == number]:
            del meant[key]

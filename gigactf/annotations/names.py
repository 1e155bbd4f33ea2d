"""Class names, and the file in which a user gives them."""

import os
import re
import unicodedata
from collections.abc import Mapping
from itertools import dropwhile
from typing import Any

from gigactf.annotations.text import parse_json, parse_table, read_limited, refusal
from gigactf.classes import MAX_ID, Colour
from gigactf.storage import PathLike

Names = dict[int | Colour, str | None]  # None where the id or colour is unlabelled

REGION_CLASS = "region*"  # marks where to work, and QuPath never trains on it
UNLABELLED = ("unlabelled", "unlabeled")  # what a CSV has in place of JSON's null

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")


def tidy(name: str) -> str:
    """Without stray spaces, or control characters, which would reach terminals and XML outputs."""
    return " ".join(_UNPRINTABLE.sub(" ", unicodedata.normalize("NFC", name)).split())


def fold(name: str) -> str:
    """The form in which `Tumor` and `tumor ` are equal."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def parse_id(text: str) -> int | None:
    match = re.fullmatch(r"([-+]?\d{1,18})(\.0*)?", text.strip())
    return int(match[1]) if match else None


def parse_colour(text: str) -> Colour | None:
    match = re.fullmatch(r"#([0-9a-fA-F]{6})", text.strip())
    return unpack_colour(int(match[1], 16)) if match else None


def read_colour(holder: Mapping[str, Any]) -> Colour | None:
    """The colour that a JSON object gives, in any of QuPath's forms."""
    match holder.get("color", holder.get("colorRGB")):
        case int(packed):
            return unpack_colour(packed)
        case str(text):
            return parse_colour(text)
        case [*channels]:
            match [parse_id(str(channel)) for channel in channels[:3]]:
                case [int(red), int(green), int(blue)]:
                    return red & 255, green & 255, blue & 255
    return None


def unpack_colour(packed: int) -> Colour:
    return packed >> 16 & 255, packed >> 8 & 255, packed & 255


def colour_name(colour: Colour) -> str:
    return "#" + bytes(colour).hex()


def _parse_key(text: str) -> int | Colour | None:
    return parse_colour(text) or parse_id(text)


def _table_entries(rows: list[list[str]]) -> list[tuple[str, str]]:
    """Ids and names from the first two columns, in either order, below any titles."""
    pairs = [(row[0], row[1] if len(row) > 1 else "") for row in rows]
    pairs = list(dropwhile(lambda pair: all(_parse_key(cell) is None for cell in pair), pairs))
    return [(b, a) for a, b in pairs] if pairs and _parse_key(pairs[0][0]) is None else pairs


def _entries(path: str) -> list[tuple[Any, Any]]:
    data = read_limited(path)
    if path.lower().endswith((".csv", ".tsv", ".txt")) and b"{" not in data[:16]:
        return _table_entries([row for _, row in parse_table(path, data)])
    # As pairs, so that a repeated id is seen.
    document = parse_json(path, data, object_pairs_hook=tuple)
    return list(document) if isinstance(document, tuple) else []


def read_names(classes: PathLike | Mapping[Any, str | None] | None) -> Names:
    """The name of each id, or of each colour of an RGB mask."""
    if classes is None:
        return {}
    if isinstance(classes, Mapping):
        origin, entries = "classes", list(classes.items())
    else:
        origin = os.fspath(classes)
        entries = _entries(origin)
    form = 'write it as {"1": "tumour", "2": "stroma"}'
    if not entries:
        raise refusal(origin, f"names no class; {form}")
    names: Names = {}
    ids: dict[str, int] = {}
    for text, name in entries:
        key = _parse_key(str(text))
        if key is None or (isinstance(key, int) and not 0 <= key <= MAX_ID):
            raise refusal(origin, f"{text!r:.80} is not an id from 0 to {MAX_ID} or a colour like #ff0000; {form}")
        if name is not None and not (isinstance(name, str) and tidy(name)):
            raise refusal(origin, f"class {text} has no name in text; {form}")
        name = None if name is None or fold(name) in UNLABELLED else tidy(name)
        if fold(names.setdefault(key, name) or "") != fold(name or ""):
            raise refusal(origin, f"class {text} is named both {names[key]!r} and {name!r}; keep one")
        if name and isinstance(key, int) and ids.setdefault(fold(name), key) != key:
            raise refusal(origin, f"{name!r} names both {ids[fold(name)]} and {key}; give each id its own name")
    return names

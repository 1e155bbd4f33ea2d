"""Which attribute of a file's shapes holds their class."""

import re

from gigactf.annotations.drawing import LAYER, Drawing
from gigactf.annotations.names import fold
from gigactf.annotations.text import listing, refusal
from gigactf.classes import MAX_CLASSES

MANY_SHAPES = 20  # where more than this each have a value of their own, it names shapes and not classes

_ROW_NUMBERS = ("fid", "ogc_fid", "objectid", "oid")

_Column = list[int | str | None]


def choose_class_field(drawing: Drawing, chosen: str | None) -> str:
    """The user's choice, the format's own, or the only likely one. A guess is added to the drawing's remarks."""
    if chosen:
        return drawing.find_field(chosen, "--class-field")
    fields = drawing.fields()
    if drawing.class_field in fields:
        if drawing.class_field == "name":
            drawing.remarks.append("no annotation has a classification, so their names are the classes")
        return drawing.class_field
    if drawing.class_field or not fields:
        other = f", or give --class-field one of: {listing(fields)}" if fields else ""
        raise refusal(drawing.path, f"no shape has a class{drawing.skipped_in_words()}; {drawing.no_class}{other}")

    columns = {name: drawing.column(name) for name in fields}
    layers = columns.pop(LAYER, None) if drawing.has_layers else None
    likely = {name: column for name, column in columns.items() if _may_be_class(name, column, layers)}
    choices = _narrow(likely)
    if len(choices) > 1:
        choices = [name for name in choices if fold(name) == "class"] or choices
    if layers and not (len(choices) == 1 and _outweighs_layers(choices[0], likely[choices[0]], layers)):
        choices.append(LAYER)
    if len(choices) != 1:
        cause = "does not say which attribute is the class"
        raise refusal(drawing.path, f"{cause}; give --class-field one of: {listing(choices or fields, 12)}")
    if others := [name for name in fields if name != choices[0]]:
        drawing.remarks.append(
            f"the class is taken from {choices[0]!r}; --class-field picks another: {listing(others)}"
        )
    return choices[0]


def _is_named_as_class(name: str) -> bool:
    return bool(re.search("class|label", fold(name)))


def _is_text(column: _Column) -> bool:
    return any(isinstance(value, str) for value in column)


def _may_be_class(name: str, column: _Column, layers: _Column | None) -> bool:
    if fold(name) in _ROW_NUMBERS or len(set(column) - {None}) > MAX_CLASSES:
        return False
    # Each layer counts its shapes anew.
    entries = [entry for entry in zip(layers or [None] * len(column), column, strict=True) if entry[1] is not None]
    if len(set(entries)) < len(entries) or _is_named_as_class(name):
        return True
    return not (layers or len(entries) > 2) if fold(name) == "id" else len(entries) <= MANY_SHAPES


def _narrow(likely: dict[str, _Column]) -> list[str]:
    """A lone text wins over numbers, unless it looks like a comment or they look like the class."""
    texts = [name for name, column in likely.items() if _is_text(column)]
    if len(texts) != 1:
        return list(likely)
    if _is_named_as_class(texts[0]):
        return texts
    text = likely[texts[0]]

    def is_rival(name: str) -> bool:
        numbers = likely[name]
        same_groups = len(set(zip(numbers, text, strict=True))) == len(set(text)) == len(set(numbers))
        return not same_groups and (_is_named_as_class(name) or 2 * len(_values(text)) < len(_values(numbers)))

    return [name for name in likely if name in texts or is_rival(name)]


def _values(column: _Column) -> _Column:
    return [value for value in column if value is not None]


def _outweighs_layers(name: str, column: _Column, layers: _Column) -> bool:
    """Layers may be classes, and a field may be a comment on some shapes, a name for each, or a year."""
    values = _values(column)
    names_each = len(set(values)) == len(values) > len(set(layers))
    is_usual = _is_text(column) and 2 * len(values) > len(column) and len(set(values)) > 1 and not names_each
    return is_usual or _is_named_as_class(name)

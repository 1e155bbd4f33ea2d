"""The bands that a model was trained on, and the same ones of another image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gigactf.errors import ImageError, ModelError
from gigactf.sources.bands import name_key
from gigactf.sources.base import Source
from gigactf.sources.opening import open_image
from gigactf.sources.reader import RGB


class BandChoice(NamedTuple):
    """Plain JSON values, for a model to store."""

    roles: Sequence[str]  # of each band that was used
    names: Sequence[str] = ()  # the same, as the file names them; empty if it does not
    numbers: Sequence[int] | None = None  # what `--bands` chose
    stored: int = 0  # how many bands the file had to choose from

    @classmethod
    def of(cls, image: Source) -> BandChoice:
        info = image.info
        return cls(info.bands, info.band_names, info.chosen_bands, len(info.stored_bands))


def pick_bands(image: Source, wanted: BandChoice, owner: str = "the model") -> Source:
    """The image with the wanted bands in their order, or a ModelError if its names show that it lacks them.

    Names decide where both sides have them, then the numbers that `--bands` gave in training, then colours. Bands
    that the user chose for this image are at most put in order. Their number is for the caller to check.
    """
    info = image.info
    offered = info.chosen_bands or range(1, len(info.stored_bands) + 1)
    if wanted.names and info.stored_names:
        numbers = _find(wanted.names, info.stored_names, offered)
        if numbers is None and not info.chosen_bands:
            raise ModelError(
                f"{image.name}: its bands are {_listed(info.stored_names)} and {owner} has {_listed(wanted.names)}; "
                "say which stand for those with --bands"
            )
    elif wanted.numbers and wanted.stored == len(info.stored_bands) and not info.chosen_bands:
        numbers = list(wanted.numbers)
    elif set(wanted.roles) <= set(RGB) and len(wanted.roles) == len(info.bands):
        numbers = _find(wanted.roles, info.stored_bands, offered)
    else:
        numbers = None
    # Without a choice, the data is every band but a last one of alpha.
    is_current = numbers is None or numbers == list(offered)[: len(info.bands)]
    return image if is_current else open_image(image, bands=numbers)


def undo_masking(image: Source, dtype: str) -> Source:
    """An image of floats as the integer type that a model has, since masking an array makes floats of its values.

    Any other image stays as it is, as does a file whose central tile shows that it is no such copy. Reading a tile
    that holds another value is an error.
    """
    if image.info.dtype.kind != "f" or not dtype.startswith(("int", "uint")):
        return image
    copy = open_image(image, dtype=dtype)
    if (
        image.recipe() is not None or image.info.format == "array"
    ):  # a lazy array is computed only where it is asked for
        (height, width), _, tile = image.info.levels[0]
        try:
            copy.read_tile(0, height // 2 // tile[0], width // 2 // tile[1])
        except ImageError:
            return image
    return copy


def _find(wanted: Sequence[str], names: Sequence[str], offered: Sequence[int]) -> list[int] | None:
    """The number of each wanted name, if each is that of exactly one offered band."""
    if [name_key(name) for name in wanted] == [name_key(names[number - 1]) for number in offered]:
        return list(offered)  # even where a name repeats
    matches = [[number for number in offered if name_key(names[number - 1]) == name_key(name)] for name in wanted]
    return [match[0] for match in matches] if all(len(match) == 1 for match in matches) else None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:16]) + (f" and {len(names) - 16} more" if len(names) > 16 else "")

"""A look at the headers of many tile files, before any is classified."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gigactf.annotations.notes import Notes
from gigactf.errors import GigactfError
from gigactf.features.input_spec import InputSpec, pixel_sizes
from gigactf.grid import ceil_div
from gigactf.sources.several import for_images, open_member

SAMPLE = 100  # files, evenly spaced: a set may have millions


def survey_tiles(spec: InputSpec, tiles: Sequence[Any], options: dict[str, Any]) -> list[str]:
    """Refuse sizes that the model cannot tell apart, and return notes on what reading leaves out or assumes."""
    images, notes = [], Notes()
    for tile in tiles[:: max(ceil_div(len(tiles), SAMPLE), 1)]:
        with suppress(GigactfError):  # it is reported when its turn comes
            images.append(open_member(tile, **for_images(len(tiles), options)))
    spec.check_one_scale(pixel_sizes(images))
    for image in images:
        for remark in spec.notes_on(image):
            notes.about(image.name, remark)
    return notes.lines()

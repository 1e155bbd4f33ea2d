"""Images of every kind behind one interface: `open_image(...)` gives a `Source`."""

from gigactf.sources.band_choice import BandChoice, pick_bands, undo_masking
from gigactf.sources.base import Georeference, ImageInfo, Pixels, Series, Source
from gigactf.sources.description import describe, describe_in_words
from gigactf.sources.opening import open_image
from gigactf.sources.paths import find_images, stem_of
from gigactf.sources.units import format_length, parse_bands, parse_length

__all__ = [
    "BandChoice",
    "Georeference",
    "ImageInfo",
    "Pixels",
    "Series",
    "Source",
    "describe",
    "describe_in_words",
    "find_images",
    "format_length",
    "open_image",
    "parse_bands",
    "parse_length",
    "pick_bands",
    "stem_of",
    "undo_masking",
]

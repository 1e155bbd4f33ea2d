"""Images of every kind behind one interface: `open_image(...)` gives a `Source`."""

from gigactf.sources.base import Georeference, ImageInfo, Pixels, Source
from gigactf.sources.description import describe, describe_in_words
from gigactf.sources.opening import open_image
from gigactf.sources.paths import find_images, stem_of
from gigactf.sources.units import format_length, parse_bands, parse_length

__all__ = [
    "Georeference",
    "ImageInfo",
    "Pixels",
    "Source",
    "describe",
    "describe_in_words",
    "find_images",
    "format_length",
    "open_image",
    "parse_bands",
    "parse_length",
    "stem_of",
]

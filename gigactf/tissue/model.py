"""The bundled model's classes, the images that it takes, and the scale at which it reads each."""

from __future__ import annotations

import math
from pathlib import Path

from gigactf.classes import LabelClass
from gigactf.errors import ImageError
from gigactf.features.input_spec import InputSpec, Sizes
from gigactf.sources import Source, format_length

MODEL_FILE = Path(__file__).with_name("tissue.model")
TISSUE, GLASS, PEN = 1, 2, 3
CLASSES = (
    LabelClass(TISSUE, "Tissue", (255, 191, 0)),
    LabelClass(GLASS, "Glass*", (220, 220, 220)),
    LabelClass(PEN, "Pen*", (31, 119, 180)),
)

LABEL_SIZE = 8e-6  # metres; a fragment of a few dozen cells is still several labels wide
USUAL_SCALE = 16  # what that is on a scan at 20x
MOST_LABELS = 8192  # along an image of unknown pixel size
# The fewest labels along an image. One that states no size may be a thumbnail, and so gets more.
FEWEST_LABELS, FEWEST_IF_UNKNOWN = 256, 1024
LARGEST_PIXEL = 1e-3  # metres; a whole slide would be 75 pixels long


class AnySlide(InputSpec):
    """Brightfield colour, at any magnification."""

    __slots__ = ()

    def match(self, image: Source, owner: str = "the model") -> Source:
        image = super().match(image, owner)
        info, bands = image.info, len(image.info.bands)
        if bands != self.bands or info.dtype.name != self.dtype:
            raise ImageError(
                f"{image.name}: it has {bands} band{'s' * (bands != 1)} of {info.dtype}, "
                "and tissue is found only in 8-bit RGB images of slides"
            )
        if (info.pixel_size or 0) > LARGEST_PIXEL:
            raise ImageError(
                f"{image.name}: its pixels of {format_length(info.pixel_size or 0)} are too large for a slide; "
                "if it is one, correct them with --pixel-size"
            )
        return image

    def scale_of(self, image: Source, owner: str = "the model", assume: bool = False) -> float:
        """A power of two, as the levels of slides are."""
        side, size = max(image.shape), image.info.pixel_size
        if size is None:
            wanted, fewest = max(math.log2(USUAL_SCALE), math.ceil(math.log2(side / MOST_LABELS))), FEWEST_IF_UNKNOWN
        else:
            wanted, fewest = round(math.log2(LABEL_SIZE / size)), FEWEST_LABELS
        return 1 << max(int(min(wanted, math.log2(side / fewest))), 0)

    def notes_on(self, image: Source) -> list[str]:
        return list(image.info.notes)

    def check_one_scale(self, sizes: Sizes) -> None:
        """Each image gets a scale of its own, so a cohort may mix them."""

"""The kind of image that a model was trained on, and how another is brought to match."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gigactf.errors import ModelError
from gigactf.sources import Source, format_length

SAME_SCALE = 0.05  # scanners of one magnification differ by less, and resampling would only blur
SCALES = (1 / 8, 128)


class InputSpec(NamedTuple):
    bands: int
    dtype: str
    pixel_size: float | None  # metres

    @classmethod
    def of(cls, images: Sequence[Source], pixel_size: float | None = None) -> InputSpec:
        """What suits a training set: by default the scale of its coarsest image."""
        sizes = [image.info.pixel_size for image in images if image.info.pixel_size]
        return cls(len(images[0].info.bands), _kind(images[0]), pixel_size or max(sizes, default=None))

    def scale_of(self, image: Source, owner: str = "the model", assume: bool = False) -> float:
        """The image's pixels per pixel of the model's grid. With `assume`, one that states no size has the model's."""
        bands, size = len(image.info.bands), image.info.pixel_size
        if bands != self.bands:
            raise ModelError(
                f"{image.name}: it has {bands} band{'s' * (bands != 1)} and {owner} has {self.bands}; "
                "choose bands with --bands, or train on images like this one"
            )
        if _kind(image) != self.dtype:
            raise ModelError(
                f"{image.name}: its pixels are {image.info.dtype} and those of {owner} are {self.dtype}; "
                "train on images of one type, the same as those to label"
            )
        if self.pixel_size is None or (size is None and assume):
            return 1
        wanted = format_length(self.pixel_size)
        if size is None:
            raise ModelError(
                f"{image.name}: it states no pixel size and {owner} has {wanted}; give it with --pixel-size"
            )
        scale = self.pixel_size / size
        if not SCALES[0] <= scale <= SCALES[1]:
            raise ModelError(
                f"{image.name}: its pixels of {format_length(size)} are too unlike the {wanted} of {owner}; "
                "correct them with --pixel-size, or train on images like this one"
            )
        simple = round(scale) if scale > 0.75 else 1 / round(1 / scale)
        return simple if abs(scale / simple - 1) <= SAME_SCALE else scale


def _kind(image: Source) -> str:
    return "float" if image.info.dtype.kind == "f" else image.info.dtype.name

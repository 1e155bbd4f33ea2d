"""The kind of image that a model was trained on, and how another is brought to match."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gigactf.errors import ModelError
from gigactf.sources import BandChoice, Source, format_length, pick_bands, undo_masking

SAME_SCALE = 0.05  # scanners of one magnification differ by less, and resampling would only blur
SCALES = (1 / 8, 128)

Sizes = Sequence[tuple[str, float | None]]  # the name and the pixel size of each image


class InputSpec(NamedTuple):
    bands: int
    dtype: str
    pixel_size: float | None  # metres
    band_choice: BandChoice | None = None  # older models have none, and take bands as they come

    @classmethod
    def of(cls, image: Source) -> InputSpec:
        return cls(len(image.info.bands), _kind(image), image.info.pixel_size, BandChoice.of(image))

    @classmethod
    def for_training(cls, images: Sequence[Source], pixel_size: float | None) -> tuple[InputSpec, str]:
        """By default at the scale of the coarsest image; and the name of the image whose bands the others must have."""
        example = next((image for image in images if image.info.band_names), images[0])
        coarsest = max((image.info.pixel_size for image in images if image.info.pixel_size), default=None)
        return cls.of(example)._replace(pixel_size=pixel_size or coarsest), example.name

    @classmethod
    def from_json(cls, header: dict[str, Any]) -> InputSpec:
        choice = header.get("band_choice")
        return cls(**header["intake"], band_choice=choice and BandChoice(**choice))

    def to_json(self) -> dict[str, Any]:
        """Its entries in a model's header."""
        kind = {"intake": {"bands": self.bands, "dtype": self.dtype, "pixel_size": self.pixel_size}}
        return kind if self.band_choice is None else kind | {"band_choice": self.band_choice._asdict()}

    def describe(self) -> str:
        """Such as "3 bands of uint16 (B04, B03, B02), at 10 m a pixel"."""
        text = f"{self.bands} band{'s' * (self.bands != 1)} of {self.dtype}"
        if choice := self.band_choice:
            numbers = f"; numbers {','.join(map(str, choice.numbers))} of {choice.stored}" if choice.numbers else ""
            text += f" ({', '.join(choice.names or choice.roles)}{numbers})"
        return (
            f"{text}, at {format_length(self.pixel_size)} a pixel" if self.pixel_size else f"{text}, with no pixel size"
        )

    def match(self, image: Source, owner: str = "the model") -> Source:
        """The image with the bands of training, in their order; and of their type, if it is a masked copy."""
        image = image if self.band_choice is None else pick_bands(image, self.band_choice, owner)
        return undo_masking(image, self.dtype)

    def notes_on(self, image: Source) -> list[str]:
        """What is left out or assumed when the model reads it, each to be printed after the image's name."""
        if self.pixel_size is not None or image.info.pixel_size is None:
            return list(image.info.notes)
        size = format_length(image.info.pixel_size)
        return [*image.info.notes, f"the model has no pixel size, so it is assumed to suit pixels of {size}"]

    def check_one_scale(self, sizes: Sizes) -> None:
        """A model with no pixel size takes all pixels alike, so it cannot suit images of two sizes."""
        stated = sorted((size, name) for name, size in sizes if size)
        if self.pixel_size is None and stated and stated[-1][0] / stated[0][0] > (1 + SAME_SCALE) ** 2:
            (fine, first), (coarse, second) = stated[0], stated[-1]
            raise ModelError(
                f"{first}: its pixels are {format_length(fine)} and those of {second} are {format_length(coarse)}, "
                "but the model has no pixel size; train it with --pixel-size, or give only images of the size it suits"
            )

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
                f"{image.name}: it states no pixel size and the model has {wanted}; give it with --pixel-size"
            )
        scale = self.pixel_size / size
        if not SCALES[0] <= scale <= SCALES[1]:
            raise ModelError(
                f"{image.name}: its pixels of {format_length(size)} are too unlike the {wanted} of the model; "
                "correct them with --pixel-size, or train on images like this one"
            )
        simple = round(scale) if scale > 0.75 else 1 / round(1 / scale)
        return simple if abs(scale / simple - 1) <= SAME_SCALE else scale


def pixel_sizes(images: Iterable[Source]) -> Sizes:
    return [(image.name, image.info.pixel_size) for image in images]


def check_training_sizes(sizes: Sizes, pixel_size: float | None, scale: float | None) -> None:
    """Refuse where `--pixel-size`, which is the images', may be mixed up with `--scale`, which is the model's."""
    if scale is not None:
        for name in (name for name, size in sizes if size is None):
            raise ModelError(
                f"{name}: it states no pixel size, so it cannot be brought to --scale {format_length(scale)}; "
                "give its own with --pixel-size"
            )
    elif pixel_size is not None and not any(size and abs(size / pixel_size - 1) <= SAME_SCALE for _, size in sizes):
        name, size = sizes[0]
        correcting = ", and to correct the image's size give both" * (len(sizes) == 1)
        raise ModelError(
            f"{name}: it states pixels of {format_length(size or 0)}, not the {format_length(pixel_size)} of "
            f"--pixel-size; to work at that size give --scale instead{correcting}"
        )


def _kind(image: Source) -> str:
    return "float" if image.info.dtype.kind == "f" else image.info.dtype.name

"""Where a slide's pixels lie on its glass: the frames in which slide viewers save their labels."""

from collections.abc import Mapping
from typing import NamedTuple

from gigactf.sources.base import Source


def _properties(image: Source) -> Mapping[str, str]:
    recipe = image.recipe()
    if not recipe or image.info.details.get("read by") != "OpenSlide" or not isinstance(recipe["image"], str):
        return {}
    import openslide

    with openslide.OpenSlide(recipe["image"]) as slide:
        return dict(slide.properties)


class GlassGrid(NamedTuple):
    """In nanometres of x and y."""

    pixel: tuple[float, float]
    offset: tuple[float, float] | None  # of the image's centre from that of the glass, which Hamamatsu's slides state


def glass_grid(image: Source) -> GlassGrid | None:
    """None if the image has no pixel size."""
    properties = _properties(image)
    try:
        across, down = (1000 * float(properties[f"openslide.mpp-{axis}"]) for axis in "xy")
        x, y = (float(properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY")
    except KeyError:
        size = image.info.pixel_size
        return GlassGrid((size * 1e9, size * 1e9), None) if size else None
    return GlassGrid((across, down), (x, y))

"""Where a slide's pixels lie on its glass: the frames in which slide viewers save their labels."""

from collections.abc import Mapping

from gigactf.grid import Window
from gigactf.sources.base import Source


def _properties(image: Source) -> Mapping[str, str]:
    recipe = image.recipe()
    if not recipe or image.info.details.get("read by") != "OpenSlide" or not isinstance(recipe["image"], str):
        return {}
    import openslide

    with openslide.OpenSlide(recipe["image"]) as slide:
        return dict(slide.properties)


def scanned_area(image: Source) -> Window:
    """The part of the canvas that QuPath shows."""
    properties, (top, left) = _properties(image), image.info.origin
    height = int(properties.get("openslide.bounds-height", image.shape[0] - top))
    width = int(properties.get("openslide.bounds-width", image.shape[1] - left))
    return Window(top, left, top + height, left + width)


def offset_from_centre(image: Source) -> tuple[float, float] | None:
    """How far a Hamamatsu scan's centre is from that of its glass, in nanometres of x and y."""
    properties = _properties(image)
    x, y = (properties.get(f"hamamatsu.{axis}OffsetFromSlideCentre") for axis in "XY")
    return (float(x), float(y)) if x and y else None

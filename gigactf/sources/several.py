"""What a pixel size means when it is given for several images: it fills in for those that state none."""

from typing import Any

from gigactf.sources.base import Source
from gigactf.sources.opening import open_image


def filling_in(options: dict[str, Any]) -> dict[str, Any]:
    """From the options of `open_image` to those of `open_member`, by which an image keeps the size that it states."""
    return options | {"pixel_size": None, "missing_pixel_size": options.get("pixel_size")}


def for_images(count: int, options: dict[str, Any]) -> dict[str, Any]:
    """The options of `open_member` for so many images. A lone image's own size can be overridden."""
    return filling_in(options) if count > 1 else options


def open_member(image: Any, missing_pixel_size: float | None = None, **options: Any) -> Source:
    """As `open_image`, with a size for an image that states none."""
    source = open_image(image, **options)
    if missing_pixel_size is None or source.info.pixel_size is not None:
        return source
    return open_image(source, pixel_size=missing_pixel_size)

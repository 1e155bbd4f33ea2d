"""Writing the pictures of a model's parts."""

from __future__ import annotations

import os

from PIL import Image, PngImagePlugin

from gigactf import ownership, storage
from gigactf.errors import GigactfError
from gigactf.grid import Window
from gigactf.parts import found_parts
from gigactf.pipeline.labelling import Region, region_of
from gigactf.sources import Source
from gigactf.tiles.model import Tiler
from gigactf.tiles.reading import read_tile, scale_of

LARGEST = 768  # pixels a side; the strokes of more could not be told apart
MARK = b"Software\0gigactf"
PICTURE = ownership.Kind(MARK)


def parts_in(model: Tiler, image: Source, region: Region | None) -> Image.Image:
    """Of a larger image or region, only the middle is shown."""
    image = model.input_spec.match(image)
    scale = scale_of(model.input_spec, image)
    pyramid, window = model.reader.pyramid(image, scale), region_of(image, region, scale)
    y, x = (start + max(side - LARGEST, 0) // 2 for start, side in zip(window[:2], window.shape, strict=True))
    pixels = read_tile(pyramid, Window(y, x, y + LARGEST, x + LARGEST).clip(window))
    return found_parts(model.parts.features.hierarchy, model.parts.features.grey(pixels))


def save_picture(picture: Image.Image, path: str) -> None:
    """It replaces only an earlier picture of ours, never an image named by mistake."""
    name = storage.public(path)
    if os.path.splitext(path)[1].lower() != ".png":
        raise GigactfError(f"{name}: pictures are written as PNG; end the name in .png")
    ownership.check(path, PICTURE, "choose another name")
    text = PngImagePlugin.PngInfo()
    text.add(b"tEXt", MARK)
    with ownership.writing(path, PICTURE) as scratch:
        picture.save(scratch, "PNG", pnginfo=text)

"""Small synthetic tiles that differ by shape or by colour."""

import numpy as np
from PIL import Image, ImageDraw

from gigactf.parts import Settings

SMALL = Settings(parts=(30, 24, 24))
SHAPES = ("boxes", "rings", "slashes")


def drawing(shape, rng, size=(64, 64)):
    image = Image.new("L", size[::-1], 60)
    draw = ImageDraw.Draw(image)
    for _ in range(size[0] * size[1] // 500):
        y, x = (int(rng.integers(-6, side - 6)) for side in size)
        if shape == "slashes":
            draw.line((x, y, x + 16, y + 16), 200, 3)
        else:
            (draw.rectangle if shape == "boxes" else draw.ellipse)((x, y, x + 16, y + 16), outline=200, width=3)
    return np.asarray(image)


def drawings(each, seed=0, size=(64, 64)):
    rng = np.random.default_rng(seed)
    labels = list(SHAPES) * each
    return [drawing(shape, rng, size) for shape in labels], labels


def assert_same(first, second):
    """Of two stored forms."""
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_equal(first[key], second[key], err_msg=key)

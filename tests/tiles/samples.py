"""Class folders and large images made of drawings that differ only by shape."""

import csv

import numpy as np
from PIL import Image

from tests.parts.samples import SHAPES, drawing, drawings

SIDE = 64


def coloured(grey):
    return np.dstack([grey, grey // 2, 255 - grey])


def write_classes(folder, each, seed=0):
    for number, (tile, name) in enumerate(zip(*drawings(each, seed), strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(coloured(tile)).save(folder / name / f"{number}.png")
    return folder


def patchwork(rows, columns, seed=0):
    """An image of drawings, and the class id of each."""
    rng = np.random.default_rng(seed)
    ids = rng.integers(1, len(SHAPES) + 1, (rows, columns))
    return coloured(np.block([[drawing(SHAPES[k - 1], rng) for k in row] for row in ids])), ids.astype(np.uint8)


def enlarged(array, factor):
    return array.repeat(factor, 0).repeat(factor, 1)


def read_table(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))

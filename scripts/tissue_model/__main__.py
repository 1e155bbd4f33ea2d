"""Rebuild the model of `gigactf tissue` from the public thumbnails and slides.

python -m scripts.tissue_model DATA
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import gigactf
from gigactf.tissue.model import CLASSES, MODEL_FILE
from scripts.tissue_model.alterations import alter
from scripts.tissue_model.marks import density, glass_colour, mark
from scripts.tissue_model.pictures import to_learn_from

LEAF = 4  # the largest whose labels are single pixels
SIDE = 384  # of a crop
CROPS_OF_RARE_KINDS = 2  # most pictures are from one laboratory


def examples(data: Path, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Crops with their marks: each as it is, and altered."""
    for stem, picture in to_learn_from(data):
        marks, glass = mark(stem, picture), glass_colour(picture)
        for _ in range(1 if stem.startswith("msk") else CROPS_OF_RARE_KINDS):
            crop = tuple(slice(start := rng.integers(max(n - SIDE, 0) + 1), start + SIDE) for n in marks.shape)
            yield picture[crop].copy(), marks[crop].copy()
            yield alter(density(picture[crop], glass), marks[crop], rng)
        if stem == "histoqc_ihc_coverslip_edge":  # the only real IHC, which a crop could miss
            yield picture, marks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds thumbnails and slides")
    pictures, marks = zip(*examples(parser.parse_args().data, np.random.default_rng(0)), strict=True)
    names = {0: None} | {c.id: c.name for c in CLASSES}
    model = gigactf.train(list(pictures), list(marks), classes=names, leaf=LEAF, workers=1)
    MODEL_FILE.unlink(missing_ok=True)  # or it would be kept beside the new one
    replace(model, classes=list(CLASSES)).save(MODEL_FILE)
    print(model.training["validation"], model.training["efforts"], sep="\n")


if __name__ == "__main__":
    main()

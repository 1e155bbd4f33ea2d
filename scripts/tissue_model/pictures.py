"""The public pictures, and which of them the model may learn from.

Thumbnails: Schüffler et al. 2021 (MIT), HistoQC (Clear BSD), histolab (Apache-2.0) and HistoPrep (MIT).
Slides: OpenSlide's test data, and TCGA by way of girder/large_image (Apache-2.0).
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

HELD_OUT = {"histoqc_pen_green", "histoqc_he_coverslip_edge", "histolab_tcga-red-pen"}
HELD_OUT |= {f"msk_{number:05}" for number in range(7, 160, 8)}
# Whole slides are labelled at a finer scale than thumbnails have, so the large pictures are learnt at several.
REDUCTIONS = {
    "histoprep_slide_with_ink": (1, 2, 4),
    "histoprep_tma_spots": (1, 2),
    "histolab_tcga-green-pen": (1, 2, 4),
}


def thumbnails(data: Path) -> list[Path]:
    return [path for path in sorted((data / "thumbnails").iterdir()) if not path.stem.endswith("_mask")]


def read(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))


def to_learn_from(data: Path) -> Iterator[tuple[str, np.ndarray]]:
    """The stem and the pixels of each."""
    for path in thumbnails(data):
        if path.stem not in HELD_OUT:
            yield from _reduced(path.stem, read(path), REDUCTIONS.get(path.stem, (1,)))
    skin = tifffile.imread(data / "slides" / "CMU-1-Small-Region.svs")
    # The glass of its lower half is in the collage that the model is measured on.
    yield from _reduced("skin", skin[: len(skin) // 2], (2, 4, 8))
    yield from _reduced("frozen", tifffile.imread(data / "slides" / "tcga-cr-7395-01a-01-ts1.svs", level=1), (1, 2, 4))


def _reduced(stem: str, picture: np.ndarray, factors: tuple[int, ...]) -> Iterator[tuple[str, np.ndarray]]:
    for factor in factors:
        yield stem, np.asarray(Image.fromarray(picture).reduce(factor))

"""Model-labelled marks: rules and boxes that a language model chose by looking at the training pictures.

The rules know each picture's glass and its stain, which the trained model does not. What is in doubt stays unmarked.
"""

import numpy as np
from scipy import ndimage

from gigactf.tissue.model import GLASS, PEN, TISSUE

FAINT, CLEAR = 0.02, 0.009  # of `magenta`: over the one is stain, and under the other is glass
GAP, HOLE, SPECK = 5, 500, 40  # a width and two areas, in pixels: spaces that tissue includes; the least ink
HALO = 9  # pixels; ink is blurred, since it lies on the coverslip
WITHOUT_PEN = ("skin", "frozen", "histoprep_tma_spots")
TINTS = {"skin": 0.03, "frozen": 0.07}  # the magenta of glass that is not of one colour


def glass_colour(picture: np.ndarray) -> np.ndarray:
    """The commonest of the bright colours."""
    some = picture[::4, ::4].reshape(-1, 3)
    bright = some[some[:, 1] >= np.percentile(some[:, 1], 80)]
    return np.median(bright, 0).astype(np.float32)


def density(picture: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """Optical density against the glass."""
    return np.log((glass + 1) / (picture + np.float32(1)))


def magenta(densities: np.ndarray) -> np.ndarray:
    """Haematoxylin and eosin absorb green the most, which shadows, dust and most inks do not."""
    return densities[..., 1] - (densities[..., 0] + densities[..., 2]) / 2


def ink(densities: np.ndarray) -> np.ndarray:
    """Blue, green and black pen on a slide of H&E."""
    red, green, blue = np.moveaxis(ndimage.uniform_filter(densities, (3, 3, 1)), 2, 0)
    grey = (blue > 0.72 * green) & (red > 0.7 * green) & (red > 0.5)
    return _large(_opened((red > 0.3) & ((red > 0.88 * green) | (red > 1.4) | grey), 3), SPECK)


def near(mask: np.ndarray, width: int) -> np.ndarray:
    return ndimage.maximum_filter(mask, width)


def mark(stem: str, picture: np.ndarray) -> np.ndarray:
    densities = density(picture, glass_colour(picture))
    if stem == "histoqc_ihc_coverslip_edge":
        return _mark_ihc(densities)
    if stem == "histolab_tcga-green-pen":  # it has no glass: what is white is fat
        pen = _large(ink(densities) & (picture[..., 0] < picture[..., 1]), picture.size // 100)
        return np.select([pen, ~near(pen, len(picture) // 8)], [PEN, TISSUE]).astype(np.uint8)
    pen, unsure = ink(densities) & (stem not in WITHOUT_PEN), np.zeros(picture.shape[:2], bool)
    if stem == "histolab_diagnostic-slide-thumb-rgb":  # the only one with red ink
        pen |= _large(_opened((densities[..., 2] > 0.7 * densities[..., 1]) & (densities[..., 1] > 0.6), 3), SPECK)
        unsure = near(_opened((densities[..., 2] > 0.55 * densities[..., 1]) & (densities[..., 1] > 0.15), 3), 5)
    halo, stain = near(pen, HALO), ndimage.uniform_filter(magenta(densities), 3) - TINTS.get(stem, 0)
    tissue = ~_opened(~_large((stain > FAINT) & ~halo, 6), GAP)
    tissue = ~_large(~tissue, HOLE)
    # Fat has next to no stain, so it shows only in a wider window.
    doubtful = (ndimage.uniform_filter(np.clip(stain, -FAINT, FAINT), 15) > CLEAR) & ~near(tissue, 5)
    doubtful |= stem == "msk_00081"  # most of it is fat that no threshold finds
    marks = np.select([pen, halo | unsure, tissue, doubtful], [PEN, 0, TISSUE, 0], GLASS).astype(np.uint8)
    marks[halo & ~near(pen, 3) & (np.abs(densities).max(2) < 0.05) & ~near(tissue, HALO)] = GLASS
    return marks


def _mark_ihc(densities: np.ndarray) -> np.ndarray:
    """All but two pieces and their crumbs is glass: the coverslip's edge, mounting medium and dust."""
    _, green, blue = np.moveaxis(ndimage.uniform_filter(densities, (3, 3, 1)), 2, 0)

    def box(top: float, left: float, bottom: float, right: float) -> np.ndarray:
        rows, columns = (np.arange(n) / n for n in green.shape)
        return np.outer((top <= rows) & (rows < bottom), (left <= columns) & (columns < right))

    pieces, faintest = box(0.52, 0.36, 1, 0.61) | box(0.27, 0.63, 0.8, 0.86), box(0.43, 0.68, 0.6, 0.76)
    tissue = faintest | ~_opened(~_large(pieces & ((green - blue > 0.02) | (green > 0.25)), 12), GAP)
    return np.select([tissue, box(0.39, 0.65, 0.62, 0.79)], [TISSUE, 0], GLASS).astype(np.uint8)


def _opened(mask: np.ndarray, width: int) -> np.ndarray:
    return near(ndimage.minimum_filter(mask, width), width)


def _large(mask: np.ndarray, area: int) -> np.ndarray:
    """Without its pieces of fewer pixels."""
    pieces, _ = ndimage.label(mask)
    return mask & (np.bincount(pieces.ravel()) >= area)[pieces]

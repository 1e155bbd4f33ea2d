"""What the public pictures seldom show, drawn into copies of them: other stains and inks, crumbs, edges and borders.

All is done in optical density, where layers add up.
"""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from gigactf.tissue.model import GLASS, PEN, TISSUE
from scripts.tissue_model.marks import near

HAEMATOXYLIN, EOSIN, DAB = np.float32([(0.65, 0.70, 0.29), (0.12, 0.92, 0.37), (0.33, 0.56, 0.76)])
# Blue, green, teal, black and, twice, red.
INKS = np.float32([(1, 0.65, 0.12), (1, 0.35, 0.75), (1, 0.3, 0.38), (1, 1, 0.95), (0.08, 1, 0.85), (0.05, 1, 1)])


def alter(densities: np.ndarray, marks: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A picture and its marks."""
    densities, marks = densities.copy(), marks.copy()
    _scatter_crumbs(densities, marks, rng)
    _restain(densities, marks, rng)
    if rng.random() < 0.6:
        _draw_edge(densities, marks, rng)
    for _ in range(rng.integers(3)):
        _draw_stroke(densities, marks, rng)
    if rng.random() < 0.3:
        _draw_border(densities, marks, rng)
    glass = np.minimum(rng.uniform(212, 258) + rng.normal(0, 3, 3), 255).astype(np.float32)
    return np.clip(glass * np.exp(-densities) + 0.5, 0, 255).astype(np.uint8), marks


def _scatter_crumbs(densities: np.ndarray, marks: np.ndarray, rng: np.random.Generator) -> None:
    """Small discs of tissue, on clear glass."""
    reach = 9
    inside = np.pad(np.ones(np.subtract(marks.shape, 2 * reach), bool), reach)
    sources, targets = (np.argwhere(inside & ~near(marks != kind, 2 * reach + 1)) for kind in (TISSUE, GLASS))
    distance = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])
    for _ in range(len(targets) // 8000 if len(sources) else 0):
        source, target = (
            tuple(slice(n - reach, n + reach + 1) for n in rng.choice(spots)) for spots in (sources, targets)
        )
        disc = distance < rng.uniform(2, reach)
        if densities[source][disc, 1].mean() > 0.15:
            densities[target][disc], marks[target][disc] = densities[source][disc], TISSUE


def _restain(densities: np.ndarray, marks: np.ndarray, rng: np.random.Generator) -> None:
    """As H&E of another strength and balance, or as IHC: a faint counterstain with patches of brown."""
    stained = ~near(marks == PEN, 7) & near(marks == TISSUE, 3)
    amount = densities[..., 1:2]
    if rng.random() < 0.4:
        brown = np.clip(_noise(marks.shape, 24, rng) + rng.uniform(-1.5, 0.7), 0, 1.5)[..., None]
        counterstain = (HAEMATOXYLIN + rng.uniform(0, 0.25) * DAB) * rng.uniform(0.3, 1.1)
        other = amount * (counterstain + 2 * brown * DAB)
    else:
        share = rng.uniform(0, 0.5)
        other = (1 - share) * densities + share * amount * (EOSIN if rng.random() < 0.5 else HAEMATOXYLIN / 0.8)
        other *= np.exp(rng.uniform(-0.7, 0.8))
    densities[stained] = other[stained]


def _draw_stroke(densities: np.ndarray, marks: np.ndarray, rng: np.random.Generator) -> None:
    """Of a pen, up to as wide as one is at the scale of whole slides."""
    width = int(np.exp(rng.uniform(np.log(6), np.log(min(110, min(marks.shape) / 4)))))
    headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.25, 24))
    path = rng.uniform(0.2, 0.8, 2) * marks.shape[::-1] + np.cumsum(14 * np.c_[np.cos(headings), np.sin(headings)], 0)
    canvas = Image.new("L", marks.shape[::-1])
    ImageDraw.Draw(canvas).line(path.ravel().tolist(), 255, width, "curve")
    cover = ndimage.uniform_filter(np.asarray(canvas, np.float32) / 255, 2 + int(width * rng.uniform(0, 0.25)))
    thickness = rng.uniform(0.9, 2.4) * np.exp(0.2 * _noise(marks.shape, width, rng))
    densities += (cover * thickness)[..., None] * (rng.choice(INKS) * rng.uniform(0.85, 1.15, 3))
    marks[cover > 0.1] = 0
    marks[cover > 0.4] = PEN


def _draw_edge(densities: np.ndarray, marks: np.ndarray, rng: np.random.Generator) -> None:
    """Of a coverslip: a few grey lines and a shadow, nearly along a side."""
    across = _across(marks.shape, rng) - rng.uniform(0.05, 0.95) * min(marks.shape)
    profile = rng.uniform(0, 0.25) * np.exp(-np.square(across / rng.uniform(5, 40)))
    for offset in rng.normal(0, 6, rng.integers(1, 4)):
        profile += rng.uniform(0.15, 1.2) * np.exp(-np.square((across - offset) / rng.uniform(0.7, 3)))
    profile *= np.exp(0.25 * _noise(marks.shape, 5, rng)) * ~near(marks == TISSUE, 5)
    densities += profile[..., None] * (1 + rng.uniform(-0.04, 0.15) * np.float32([-1, 0, 1]))


def _draw_border(densities: np.ndarray, marks: np.ndarray, rng: np.random.Generator) -> None:
    """What was not scanned, or lies beyond the slide."""
    outside = _across(marks.shape, rng) < rng.uniform(0.05, 0.3) * min(marks.shape)
    densities[outside], marks[outside] = rng.choice([6, 6, 2.5, 1.2, 0.5]), GLASS


def _across(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Each pixel's distance from a line near the top or the left side."""
    first, second = np.indices(shape, np.float32)[:: rng.choice([1, -1])]
    return first + np.float32(rng.normal(0, 0.03)) * second


def _noise(shape: tuple[int, ...], wavelength: int, rng: np.random.Generator) -> np.ndarray:
    knots = rng.standard_normal([n // wavelength + 2 for n in shape], np.float32)
    return np.asarray(Image.fromarray(knots).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))

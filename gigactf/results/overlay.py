"""Labels drawn over their image."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from gigactf.classes import LabelClass
from gigactf.results.rasters import colour_table

SIDE = 640
OPACITY = 0.55
HATCH_PERIOD, HATCH_WIDTH = 8, 3  # pixels


def rgb_bands(roles: Sequence[str]) -> tuple[int, int, int]:
    """The red, green and blue bands if they are known, else the first three, or the first as grey."""
    if {"red", "green", "blue"} <= set(roles):
        return roles.index("red"), roles.index("green"), roles.index("blue")
    return (0, 1, 2) if len(roles) >= 3 else (0, 0, 0)


def to_rgb(data: np.ndarray, roles: Sequence[str]) -> np.ndarray:
    """Those bands of 8-bit pixels."""
    bands = rgb_bands(roles)
    return data[..., :3] if bands == (0, 1, 2) else data[..., list(bands)]


def overlay_jpeg(
    picture: np.ndarray,
    labels: np.ndarray,
    extent: tuple[float, float],
    classes: Sequence[LabelClass],
    confidence: np.ndarray | None = None,
) -> bytes:
    """An RGB picture beside itself under `labels`, of which the first `extent` rows and columns cover it.

    Labels whose `confidence` is 0 are unfamiliar, and are hatched as in the viewer.
    """
    zoom = SIDE / max(picture.shape[:2])
    size = max(round(picture.shape[1] * zoom), 1), max(round(picture.shape[0] * zoom), 1)
    plain = Image.fromarray(np.ascontiguousarray(picture)).resize(size, Image.Resampling.BILINEAR, reducing_gap=1.0)
    rows, columns = (((np.arange(n) + 0.5) * (e / n)).astype(int) for n, e in zip(size[::-1], extent, strict=True))
    ids = labels[rows][:, columns]
    weight = np.isin(ids, [c.id for c in classes]) * np.uint8(255 * OPACITY)
    marked = Image.composite(Image.fromarray(colour_table(classes, ids.dtype)[ids]), plain, Image.fromarray(weight))
    if confidence is not None:
        unfamiliar = (confidence[rows][:, columns] == 0) & (weight > 0)
        stripes = np.indices(ids.shape).sum(0) % HATCH_PERIOD < HATCH_WIDTH
        marked.paste("black", mask=Image.fromarray(unfamiliar & stripes))
    buffer = io.BytesIO()
    Image.fromarray(np.hstack([np.asarray(plain), np.asarray(marked)])).save(buffer, "JPEG", quality=75)
    return buffer.getvalue()

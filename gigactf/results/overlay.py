"""Labels drawn over their image."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from gigactf.classes import LabelClass
from gigactf.results.rasters import colour_table

SIDE = 640
OPACITY = 0.55


def to_rgb(data: np.ndarray, roles: Sequence[str]) -> np.ndarray:
    """The red, green and blue bands of 8-bit pixels if they are known, else the first three, or the first as grey."""
    colours = ("red", "green", "blue")
    if all(colour in roles for colour in colours):
        return data[..., [list(roles).index(colour) for colour in colours]]
    return data[..., :3] if data.shape[2] >= 3 else data[..., [0, 0, 0]]


def overlay_jpeg(
    picture: np.ndarray, labels: np.ndarray, extent: tuple[float, float], classes: Sequence[LabelClass]
) -> bytes:
    """An RGB picture beside itself under `labels`, of which the first `extent` rows and columns cover it."""
    zoom = SIDE / max(picture.shape[:2])
    size = max(round(picture.shape[1] * zoom), 1), max(round(picture.shape[0] * zoom), 1)
    plain = Image.fromarray(np.ascontiguousarray(picture)).resize(size, Image.Resampling.BILINEAR, reducing_gap=1.0)
    rows, columns = (((np.arange(n) + 0.5) * (e / n)).astype(int) for n, e in zip(size[::-1], extent, strict=True))
    ids = labels[rows][:, columns]
    weight = np.isin(ids, [c.id for c in classes]) * np.uint8(255 * OPACITY)
    marked = Image.composite(Image.fromarray(colour_table(classes, ids.dtype)[ids]), plain, Image.fromarray(weight))
    buffer = io.BytesIO()
    Image.fromarray(np.hstack([np.asarray(plain), np.asarray(marked)])).save(buffer, "JPEG", quality=75)
    return buffer.getvalue()

"""LERC tiles. libtiff moves NaN and alpha out of the samples into LERC's masks, which tifffile does not read."""

import imagecodecs
import numpy as np


def decode_lerc(stream: bytes, segment: tuple[int, int], samples: int, dtype: np.dtype) -> np.ndarray:
    """Rows x columns x samples. The last strip may have fewer rows than `segment`."""
    data, masks = imagecodecs.lerc_decode(stream, masks=True)
    if masks is not None and masks.ndim == 3:  # bands whose NaN differ are stored one after another
        data, masks = np.moveaxis(data, 0, -1), np.moveaxis(masks, 0, -1)
    data = data.reshape(len(data), segment[1], -1).astype(dtype, copy=False)
    valid = np.ones((*data.shape[:2], 1), bool) if masks is None else masks.reshape(*data.shape[:2], -1)
    if data.shape[2] == samples - 1:
        return np.concatenate([data * valid, valid * dtype.type(255)], axis=2)
    return data if masks is None else np.where(valid, data, dtype.type(np.nan if dtype.kind == "f" else 0))

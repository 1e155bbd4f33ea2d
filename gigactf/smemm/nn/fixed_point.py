"""Trained layers in 16-bit whole numbers, for labelling."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gigactf.compiled import kernel
from gigactf.smemm.nn.layers import Layers, Tensor, Weights
from gigactf.smemm.nn.products import LARGEST, aligned, embed_whole, multiply_whole

ONE = 128  # so values come in steps of 1/128, up to 256
MAX_SHIFT = 13  # leaves a sum room for eight times the largest value before it wraps


class _Layer(NamedTuple):
    pairs: np.ndarray
    bias: np.ndarray
    shift: int


class FixedPointLayers(Layers):
    """A tensor holds ONE times its values, as int16. Safe to share between threads."""

    def __init__(self, weights: Weights) -> None:
        names = [name.removesuffix(".weights") for name in weights if name.endswith(".weights")]
        self._layers = {name: _round(weights, name) for name in names}

    def embed(self, name: str, features: np.ndarray, relu: bool = True) -> Tensor:
        pairs, bias, shift = self._layers[name]
        return Tensor(embed_whole(features, pairs, bias, relu, shift))

    def dense(
        self, name: str, x: Tensor, add: Tensor | None = None, relu: bool = True, table: np.ndarray | None = None
    ) -> Tensor:
        pairs, bias, shift = self._layers[name]
        return Tensor(multiply_whole(x.values, table, pairs, bias, add.values if add else None, relu, shift))

    def reshape(self, x: Tensor, width: int) -> Tensor:
        return Tensor(x.values.reshape(-1, width))

    def take(self, x: Tensor, rows: np.ndarray) -> Tensor:
        return Tensor(x.values.take(rows, 0))

    def put(self, x: Tensor, rows: np.ndarray, new: Tensor, add: bool = False) -> Tensor:
        _put(x.values, rows, new.values, add)
        return x


def _round(weights: Weights, name: str) -> _Layer:
    matrix, bias = weights[f"{name}.weights"].astype(float), weights[f"{name}.bias"].astype(float) * ONE
    centre = weights.get(f"{name}.centre")
    if centre is not None:  # features come as they are, so their standardising moves into the weights
        matrix = matrix * weights[f"{name}.gain"][:, None] * ONE
    shift = int(np.clip(np.log2(LARGEST / max(np.abs(matrix).max(), 1.0)), 0, MAX_SHIFT))
    whole = np.clip(np.rint(matrix * 2**shift), -LARGEST, LARGEST)
    bias = (bias + 0.5) * 2**shift - (0 if centre is None else (centre[:, None] * whole).sum(0))
    whole = np.pad(whole, [(0, len(whole) % 2), (0, 0)]).astype(np.int16)
    pairs = np.stack([whole[::2], whole[1::2]], 2).view(np.int32)[..., 0]
    return _Layer(aligned(pairs, np.int32), np.rint(bias).astype(np.int64).astype(np.int32), shift)


@kernel
def _put(values: np.ndarray, rows: np.ndarray, new: np.ndarray, add: bool) -> None:
    width, source, target = values.shape[1], new.reshape(-1), values.reshape(-1)
    for row in range(len(rows)):
        start, to = np.uint64(row * width), np.uint64(rows[row] * width)
        for i in range(np.uint64(width)):
            total = np.int32(source[start + i]) + np.int32(target[to + i] if add else 0)
            target[to + i] = max(min(np.int32(total), np.int32(LARGEST)), np.int32(-LARGEST))

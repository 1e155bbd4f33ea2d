"""L1: thin edges and their directions, from two separable odd Gabor filters."""

from __future__ import annotations

from functools import cache

import numpy as np

from gigactf.compiled import kernel
from gigactf.errors import ImageError
from gigactf.features.raster import packed

RADIUS = 3
SIGMA = 1.0
WAVELENGTH = 6.0
NO_EDGE = -1


def _gabor_taps() -> tuple[np.ndarray, np.ndarray]:
    """The odd factor and the envelope, as integers: sums are then exact, and flat areas have no energy at all."""
    x = np.arange(-RADIUS, RADIUS + 1)
    envelope = np.exp(-0.5 * (x / SIGMA) ** 2)
    odd = envelope * np.sin(2 * np.pi * x / WAVELENGTH)
    return np.rint(32 * odd / odd.max()).astype(np.int32), np.rint(32 * envelope).astype(np.int32)


ODD, ENVELOPE = _gabor_taps()


@kernel
def _filter(padded: np.ndarray, down: np.ndarray, across: np.ndarray, row: np.ndarray, out: np.ndarray) -> None:
    for y in range(out.shape[0]):
        for x in range(len(row)):
            total = 0
            for k in range(2 * RADIUS + 1):
                total += down[k] * padded[y + k, x]
            row[x] = total
        for x in range(out.shape[1]):
            total = 0
            for k in range(2 * RADIUS + 1):
                total += across[k] * row[x + k]
            out[y, x] = total


@kernel
def _respond(
    grey: np.ndarray, odd: np.ndarray, envelope: np.ndarray, padded: np.ndarray, row: np.ndarray, out: np.ndarray
) -> None:
    (height, width), rim = grey.shape, RADIUS + 1
    for y in range(len(padded)):
        source, line = grey[min(max(y - rim, 0), height - 1)], padded[y]
        for x in range(width):
            line[x + rim] = source[x]
        for x in range(rim):
            line[x], line[width + rim + x] = source[0], source[width - 1]
    _filter(padded, odd, envelope, row, out[0])
    _filter(padded, envelope, odd, row, out[1])
    for y in range(height + 2):
        down, across, energy = out[0, y], out[1, y], out[2, y]
        for x in range(width + 2):
            energy[x] = np.sqrt(down[x] * down[x] + across[x] * across[x])


def responses(grey: np.ndarray) -> np.ndarray:
    """The responses down and across, and their energy, with a rim of one pixel around the image."""
    if grey.dtype != np.uint8 or grey.ndim != 2 or not grey.size:
        raise ImageError(f"edges need rows x columns of uint8, not {grey.dtype} of shape {grey.shape}")
    padded = np.empty([side + 2 * RADIUS + 2 for side in grey.shape], np.uint8)
    out = np.empty((3, grey.shape[0] + 2, grey.shape[1] + 2), np.float32)
    _respond(packed(grey), ODD, ENVELOPE, padded, np.empty(padded.shape[1], np.int32), out)
    return out


@kernel
def _thin(
    gy: np.ndarray, gx: np.ndarray, energy: np.ndarray, weak: float, borders: np.ndarray, out: np.ndarray
) -> None:
    """Give each maximum along the gradient its direction. There are no branches, so rows vectorise."""
    slope = np.float32(0.41421356)  # tan(22.5 degrees)
    for y in range(out.shape[0] - 2):
        above, here, below = energy[y], energy[y + 1], energy[y + 2]
        down, across, codes = gy[y + 1], gx[y + 1], out[y + 1]
        for x in range(len(codes) - 2):
            codes[x + 1] = 0
        for k in range(len(borders)):  # count the borders between directions that the gradient has passed
            sine, cosine = borders[k, 0], borders[k, 1]
            for x in range(len(codes) - 2):
                v, u = down[x + 1], across[x + 1]
                codes[x + 1] += v * (v * cosine - u * sine) > 0
        for x in range(len(codes) - 2):
            v, u, e = down[x + 1], across[x + 1], here[x + 1]
            level, upright, falling = abs(v) <= slope * abs(u), abs(u) <= slope * abs(v), u * v > 0
            slanted = ~(level | upright)
            is_peak = (
                (level & (e > here[x]) & (e >= here[x + 2]))
                | (upright & (e > above[x + 1]) & (e >= below[x + 1]))
                | (slanted & falling & (e > above[x]) & (e >= below[x + 2]))
                | (slanted & ~falling & (e > above[x + 2]) & (e >= below[x]))
            )
            code = codes[x + 1] if codes[x + 1] < len(borders) else 0
            codes[x + 1] = code if is_peak & (e > weak) else NO_EDGE


@kernel
def _follow(
    thin: np.ndarray, energy: np.ndarray, strong: float, width: int, stack: np.ndarray, out: np.ndarray
) -> None:
    """Move the strong edges of flat `thin`, and all that are joined to them, to `out`."""
    size = 0
    for at in range(len(thin)):
        stack[np.uint64(size)], out[at] = at, NO_EDGE
        size += (thin[at] != NO_EDGE) & (energy[at] > strong)
    for k in range(size):
        out[stack[k]], thin[stack[k]] = thin[stack[k]], NO_EDGE
    while size:
        size -= 1
        corner = stack[size] - width - 1
        for dy in range(3):
            for dx in range(3):
                place = np.uint64(corner + dy * width + dx)
                if thin[place] != NO_EDGE:
                    out[place], thin[place] = thin[place], NO_EDGE
                    stack[size] = place
                    size += 1


@kernel
def _trace(
    gy: np.ndarray, gx: np.ndarray, energy: np.ndarray, strong: float, weak: float, borders: np.ndarray
) -> np.ndarray:
    thin: np.ndarray = np.full(energy.shape, NO_EDGE, np.int8)
    edges = np.empty_like(thin)
    _thin(gy, gx, energy, weak, borders, thin)
    _follow(thin.ravel(), energy.ravel(), strong, thin.shape[1], np.empty(thin.size, np.int64), edges.ravel())
    return edges


def find_edges(grey: np.ndarray, directions: int, strong: float, weak: float) -> np.ndarray:
    """The direction of the gradient at each edge, in steps of pi / `directions`, and `NO_EDGE` elsewhere.

    An edge is a maximum of energy along the gradient that exceeds `strong`, or exceeds `weak` and is joined to such.
    """
    gy, gx, energy = responses(grey)
    return _trace(gy, gx, energy, float(strong), float(weak), _borders(directions))[1:-1, 1:-1]


@cache
def _borders(directions: int) -> np.ndarray:
    angles = (np.arange(directions) + 0.5) * np.pi / directions
    return np.stack([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)

"""Slow, obvious references. The instances of a layer are booleans of parts x rows x columns."""

import math
from itertools import product

import numpy as np
from scipy import ndimage

from gigactf.parts.edges import ENVELOPE, NO_EDGE, ODD, RADIUS


def responses(grey):
    padded = np.pad(grey.astype(np.int64), RADIUS + 1, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (len(ODD), len(ODD)))
    gy, gx = ((windows * np.outer(*taps)).sum((2, 3)).astype(np.float32) for taps in ((ODD, ENVELOPE), (ENVELOPE, ODD)))
    return gy, gx, np.sqrt(gy**2 + gx**2)


def edges(grey, directions, strong, weak):
    gy, gx, energy = responses(grey)
    out = np.full(energy.shape, NO_EDGE)
    for y, x in product(range(1, len(out) - 1), range(1, out.shape[1] - 1)):
        turn = math.atan2(gy[y, x], gx[y, x]) % math.pi / math.pi
        dy, dx = [(0, 1), (1, 1), (1, 0), (1, -1)][round(4 * turn) % 4]
        if energy[y, x] > max(weak, energy[y - dy, x - dx]) and energy[y, x] >= energy[y + dy, x + dx]:
            out[y, x] = math.ceil(directions * turn - 0.5 - 1e-9) % directions  # a tie takes the lower
    chains, _ = ndimage.label(out != NO_EDGE, np.ones((3, 3)))
    return np.where(np.isin(chains, chains[energy > strong]), out, NO_EDGE)[1:-1, 1:-1]


def cells(mask):
    return {tuple(cell) for cell in np.argwhere(mask).tolist()}


def matches(instances, composition, y, x, tolerance):
    """For each subpart, the instances (part, row, column) that can stand for it around a centre at (y, x)."""
    found = []
    for k, (part, dy, dx) in enumerate(composition):
        slack = range(-tolerance, tolerance + 1) if k else [0]
        found.append({(part, y + dy + v, x + dx + u) for v, u in product(slack, slack)} & instances)
    return found


def detect(below, compositions, tolerance):
    instances, out = cells(below), np.zeros((len(compositions), *below.shape[1:]), bool)
    for part, composition in enumerate(compositions):
        for y, x in cells(below[composition[0][0]]):
            out[part, y, x] = all(matches(instances, composition, y, x, tolerance))
    return out


def unshared(found, below, compositions, tolerance):
    free, out = cells(below), np.zeros_like(found)
    for part, composition in enumerate(compositions):
        used = set()
        for y, x in cells(found[part]):
            subparts = set().union(*matches(free, composition, y, x, tolerance))
            out[part, y, x] = bool(subparts)
            used |= subparts
        free -= used
    return out


def cover(found, compositions):
    out = np.zeros_like(found)
    for part, y, x in cells(found):
        for _, dy, dx in compositions[part]:
            if 0 <= y + dy < out.shape[1] and 0 <= x + dx < out.shape[2]:
                out[part, y + dy, x + dx] = True
    return out


def undersample(masks, factor):
    out = np.zeros((len(masks), *(int((size - 1) // factor) + 1 for size in masks.shape[1:])), bool)
    for part, y, x in cells(masks):
        out[part, int(y // factor), int(x // factor)] = True
    return out


def spatial_maps(centres, others, radius):
    side = 2 * radius + 1
    padded = np.pad(others.transpose(1, 2, 0), ((radius, radius), (radius, radius), (0, 0)))
    maps = np.zeros((len(centres), side, side, len(others)), int)
    for centre, y, x in cells(centres):
        maps[centre] += padded[y : y + side, x : x + side]
    return maps

"""Kernels that give each pixel its codes and count them by cell.

numba widens the result of an operator to 64 bits, of which a vector holds an eighth as many.
Hence the casts, and the NumPy functions, which keep the width of their arguments.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy import uint8, uint16, uint32, uint64

from gigactf.compiled import kernel

COLOUR_BITS = 6  # of each band, in the index of a colour table
RADII = (1, 2, 4)
PAD = 4
PATTERNS = 10  # 0 to 8 brighter neighbours in one arc, or several arcs
CONTRASTS = 4
TEXTURE_BINS = PATTERNS * CONTRASTS


@kernel
def padded_grey(data: np.ndarray) -> np.ndarray:
    """The mean of the bands (of RGB: (R + 2G + B) / 4), with its edges repeated PAD times."""
    height, width, bands = data.shape
    grey = np.empty((height + 2 * PAD, width + 2 * PAD), np.uint8)
    for y in range(height):
        values, line = data[y].reshape(-1), grey[y + PAD]
        target = line[PAD:]
        if bands == 3:
            for x in range(width):
                green = uint16(values[3 * x + 1])
                target[x] = uint16(green + green + values[3 * x] + values[3 * x + 2] + uint16(2)) >> uint16(2)
        else:
            for x in range(width):
                total = uint32(bands // 2)
                for band in range(bands):
                    total = uint32(total + data[y, x, band])
                target[x] = total // uint32(bands)
        for x in range(PAD):
            line[x], target[width + x] = target[0], target[width - 1]
    for y in range(PAD):
        for x in range(width + 2 * PAD):
            grey[y, x], grey[PAD + height + y, x] = grey[PAD, x], grey[PAD + height - 1, x]
    return grey


@intrinsic
def _popcount(_: Any, value: Any) -> Any:
    return value(value), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@kernel
def _bit(a: int | uint16, b: int, value: int) -> uint8:
    return uint8(value) if a > b else uint8(0)


@kernel
def _gap(a: int, b: int) -> uint16:
    return uint16(uint8(max(a, b) - min(a, b)))


@kernel
def texture_codes(grey: np.ndarray, radius: int, limits: np.ndarray, codes: np.ndarray) -> None:
    """Rotation-invariant local binary pattern x contrast class, for each pixel of a padded grey image.

    Contrast is the summed distance to the 8 neighbours; its class is the number of `limits` that it passes.
    `codes` has the padded width and the plain height, with pixel (0, 0) first, so that one flat loop serves.
    """
    stride = grey.shape[1]
    flat, out = grey.reshape(-1), codes.reshape(-1)
    start, down = PAD * stride + PAD, radius * stride
    middle, east, west = flat[start:], flat[start + radius :], flat[start - radius :]
    north, north_east, north_west = flat[start - down :], flat[start - down + radius :], flat[start - down - radius :]
    south, south_east, south_west = flat[start + down :], flat[start + down + radius :], flat[start + down - radius :]
    low, mid, high = limits[0], limits[1], limits[2]
    for i in range(len(out) - 2 * PAD):
        m = middle[i]
        n0, n1, n2, n3 = north[i], north_east[i], east[i], south_east[i]
        n4, n5, n6, n7 = south[i], south_west[i], west[i], north_west[i]
        bits = np.add(np.add(_bit(n0, m, 1), _bit(n1, m, 2)), np.add(_bit(n2, m, 4), _bit(n3, m, 8)))
        bits = np.add(bits, np.add(np.add(_bit(n4, m, 16), _bit(n5, m, 32)), np.add(_bit(n6, m, 64), _bit(n7, m, 128))))
        turned = np.bitwise_or(np.left_shift(bits, uint8(1)), np.right_shift(bits, uint8(7)))
        one_arc = _popcount(np.bitwise_xor(bits, turned)) <= uint8(2)
        pattern = _popcount(bits) if one_arc else uint8(PATTERNS - 1)
        half = _gap(n0, m) + _gap(n1, m) + _gap(n2, m) + _gap(n3, m)
        contrast = uint16(half + _gap(n4, m) + _gap(n5, m) + _gap(n6, m) + _gap(n7, m))
        strength = np.add(np.add(_bit(contrast, low, 1), _bit(contrast, mid, 1)), _bit(contrast, high, 1))
        out[i] = np.add(np.multiply(pattern, uint8(CONTRASTS)), strength)


@kernel
def _colour_codes(data: np.ndarray, first: int, table: np.ndarray, codes: np.ndarray) -> None:
    height, width, bands = data.shape
    drop = uint32(8 - COLOUR_BITS)
    keys = np.empty(width, np.uint32)
    for y in range(height):
        values, target = data[y].reshape(-1), codes[y]
        if bands == 3:
            for x in range(width):
                red, green = uint32(values[3 * x]) >> drop, uint32(values[3 * x + 1]) >> drop
                keys[x] = (red << 2 * COLOUR_BITS) | (green << COLOUR_BITS) | (uint32(values[3 * x + 2]) >> drop)
        else:
            keys[:] = 0
            for band in range(first, min(first + 3, bands)):
                for x in range(width):
                    keys[x] = (keys[x] << COLOUR_BITS) | (uint32(data[y, x, band]) >> drop)
        for x in range(width):
            target[x] = table[keys[x]]


@kernel
def rich_codes(data: np.ndarray, tables: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """A plane of colour codes for each three bands, then a plane of texture codes for each radius."""
    height, width, _ = data.shape
    codes = np.empty((len(tables) + len(RADII), height, width + 2 * PAD), np.uint8)
    for group in range(len(tables)):
        _colour_codes(data, 3 * group, tables[group], codes[group])
    grey = padded_grey(data)
    for i in range(len(RADII)):
        texture_codes(grey, RADII[i], limits[i], codes[len(tables) + i])
    return codes


@kernel
def channel_codes(data: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """A plane for each channel, through that channel's table. Three bands are taken as RGB and become YUV."""
    height, width, bands = data.shape
    codes = np.empty((bands, height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            if bands == 3:
                red, green, blue = np.int64(data[y, x, 0]), np.int64(data[y, x, 1]), np.int64(data[y, x, 2])
                codes[0, y, x] = tables[0, uint8((77 * red + 150 * green + 29 * blue) >> 8)]
                codes[1, y, x] = tables[1, uint8(((128 * blue - 43 * red - 85 * green) >> 8) + 128)]
                codes[2, y, x] = tables[2, uint8(((128 * red - 107 * green - 21 * blue) >> 8) + 128)]
            else:
                for band in range(bands):
                    codes[band, y, x] = tables[band, data[y, x, band]]
    return codes


@kernel
def count_cells(codes: np.ndarray, starts: np.ndarray, width: int, shift: int, counts: np.ndarray) -> None:
    """Fill `counts` with the histograms of the planes' codes, offset by `starts`, in cells of side 2**shift."""
    counts.fill(0)  # np.zeros would hand over the GIL once more
    planes, height, _ = codes.shape
    bins, step = uint64(counts.shape[2]), uint64(shift)
    for y in range(height):
        row = counts[y >> shift].reshape(-1)
        if planes == 4:  # four counters in turn do not wait for each other, as one counter does for itself
            a, b, c, d = codes[0, y], codes[1, y], codes[2, y], codes[3, y]
            for_b, for_c, for_d = row[starts[1] :], row[starts[2] :], row[starts[3] :]
            for cell in range(counts.shape[1]):
                base = uint64(cell) * bins
                for x in range(uint64(cell << shift), uint64(min((cell + 1) << shift, width))):
                    row[base + a[x]] += uint16(1)
                    for_b[base + b[x]] += uint16(1)
                    for_c[base + c[x]] += uint16(1)
                    for_d[base + d[x]] += uint16(1)
        else:
            for plane in range(planes):
                line, target = codes[plane, y], row[starts[plane] :]
                for x in range(uint64(width)):
                    target[(x >> step) * bins + line[x]] += uint16(1)


@kernel
def discount_gaps(codes: np.ndarray, starts: np.ndarray, cover: np.ndarray, shift: int, counts: np.ndarray) -> None:
    """Take empty pixels (cover 0) out again, and count those that are not whole (cover 2) in the last bin."""
    for y in range(cover.shape[0]):
        for x in range(cover.shape[1]):
            if cover[y, x] != 2:
                counts[y >> shift, x >> shift, counts.shape[2] - 1] += 1
            if cover[y, x] == 0:
                for plane in range(len(codes)):
                    counts[y >> shift, x >> shift, starts[plane] + codes[plane, y, x]] -= 1

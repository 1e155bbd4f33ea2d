"""Where parts lie, as bit planes: one row of uint64 words a part, one bit a cell.

A plane is the grid read row by row, with a blank margin around it. A step of (dy, dx) is then one shift
of the whole plane, and a word tests 64 places at once.

Each step of detection is one kernel, with no NumPy operation beside it: threads would queue for the GIL after each.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gigactf.compiled import brief_kernel, kernel
from gigactf.grid import ceil_div

ONE = np.uint64(1)
AND, OR = np.uint64(0), ~np.uint64(0)

# glibc hands freed memory back to the system once it has twice its largest freed block, and every tile's planes would
# be paged in anew: a third of the time. Freeing one large block, never touched, raises that limit.
np.empty(30 << 20, np.uint8)


class Layout(NamedTuple):
    """The place of each cell in a plane. No step, tolerance included, may be longer than the margin."""

    height: int
    width: int
    margin: int

    @property
    def stride(self) -> int:
        return self.width + self.margin  # neighbouring rows share the margin between them

    @property
    def words(self) -> int:
        return ceil_div((self.height + 2 * self.margin + 1) * self.stride, 64) + 1  # for reads across two words

    def cells(self, flat: np.ndarray) -> np.ndarray:
        """A view of the grid in an array whose last axis has an entry for each bit."""
        start = self.margin * self.stride
        rows = flat[..., start : start + self.height * self.stride]
        return rows.reshape(*flat.shape[:-1], self.height, self.stride)[..., self.margin :]

    def row_starts(self, rows: np.ndarray) -> np.ndarray:
        return ((rows + self.margin) * self.stride + self.margin).astype(np.uint64)

    def coarser(self, factor: float) -> Layout:
        return Layout(int((self.height - 1) // factor) + 1, int((self.width - 1) // factor) + 1, self.margin)


class Planes(NamedTuple):
    bits: np.ndarray  # parts x words
    layout: Layout

    @classmethod
    def pack(cls, masks: np.ndarray, margin: int) -> Planes:
        """From booleans of parts x height x width."""
        layout = Layout(masks.shape[1], masks.shape[2], margin)
        flat = np.zeros((len(masks), 64 * layout.words), np.bool_)
        layout.cells(flat)[...] = masks
        return cls(np.packbits(flat, axis=1, bitorder="little").view(np.uint64), layout)

    @classmethod
    def of_codes(cls, codes: np.ndarray, parts: int, margin: int) -> Planes:
        """From the part at each cell, or -1 for none."""
        layout = Layout(codes.shape[0], codes.shape[1], margin)
        bits = np.empty((parts + 1, layout.words), np.uint64)
        _set_bits(codes, margin, layout.stride, bits)
        return cls(bits[1:], layout)

    def unpack(self) -> np.ndarray:
        return self.layout.cells(np.unpackbits(self.bits.view(np.uint8), axis=1, bitorder="little").view(np.bool_))

    def counts(self) -> np.ndarray:
        out = np.empty(len(self.bits), np.int64)
        _counts(self.bits, out)
        return out

    def blank(self, parts: int) -> Planes:
        return Planes(np.zeros((parts, self.layout.words), np.uint64), self.layout)


@kernel
def _count(word: np.uint64) -> np.uint64:
    """The number of set bits, in the form that LLVM turns into one instruction."""
    word -= (word >> ONE) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@brief_kernel
def _counts(bits: np.ndarray, out: np.ndarray) -> None:
    for part in range(len(bits)):
        total = np.uint64(0)
        for w in range(bits.shape[1]):
            total += _count(bits[part, w])
        out[part] = total


@kernel
def _set_bits(codes: np.ndarray, margin: int, stride: int, bits: np.ndarray) -> None:
    """Plane 0 takes the empty cells, which spares a branch."""
    bits.fill(0)
    for y in range(codes.shape[0]):
        for x in range(codes.shape[1]):
            at = np.uint64((y + margin) * stride + margin + x)
            bits[np.uint64(codes[y, x] + 1), at >> np.uint64(6)] |= ONE << (at & np.uint64(63))


@kernel
def _combine(out: np.ndarray, plane: np.ndarray, step: int, keep: np.uint64) -> None:
    """Combine each bit of `out` with the bit `step` further on in `plane`: AND if `keep` is 0, OR if it is all ones."""
    skip, low, high = step >> 6, np.uint64(step & 63), np.uint64(63 - (step & 63))
    size = len(out)
    first, last = min(max(0, -skip), size), max(min(size, size - skip - 1), 0)
    for w in range(first, last):
        at, source = np.uint64(w), np.uint64(w + skip)
        word = (plane[source] >> low) | (plane[source + ONE] << ONE << high)
        out[at] = (out[at] & word) | (keep & (out[at] | word))
    # At each end, one word is read half from outside the plane, and those beyond it wholly.
    for w in range(first):
        word = plane[0] << ONE << high if w + skip == -1 else np.uint64(0)
        out[w] = (out[w] & word) | (keep & (out[w] | word))
    for w in range(last, size):
        word = plane[size - 1] >> low if w + skip == size - 1 else np.uint64(0)
        out[w] = (out[w] & word) | (keep & (out[w] | word))


@kernel
def _widen(plane: np.ndarray, stride: int, tolerance: int, rows: np.ndarray, out: np.ndarray) -> None:
    """Also set each cell that is within `tolerance` rows and columns of a set one."""
    for w in range(len(out)):
        rows[w] = out[w] = 0
    for step in range(-tolerance, tolerance + 1):
        _combine(rows, plane, step, OR)
    for step in range(-tolerance, tolerance + 1):
        _combine(out, rows, step * stride, OR)


def _steps(subparts: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The part (-1 past the last) and the shift of each subpart."""
    return subparts[..., 0].astype(np.int64), subparts[..., 1].astype(np.int64) * layout.stride + subparts[..., 2]


@kernel
def _detect(
    below: np.ndarray,
    starts: np.ndarray,
    links: np.ndarray,
    subparts: np.ndarray,
    stride: int,
    tolerance: int,
    out: np.ndarray,
) -> None:
    near = np.empty_like(below)  # the margins keep the planes apart, so all are widened as one
    _widen(below.reshape(-1), stride, tolerance, np.empty(below.size, np.uint64), near.reshape(-1))
    for centre in range(len(starts) - 1):
        plane = below[centre]
        for link in range(starts[centre], starts[centre + 1]):
            found, parts, seen = out[links[link]], subparts[links[link]], np.uint64(0)
            for w in range(len(plane)):
                found[w] = plane[w]
                seen |= plane[w]
            for k in range(1, len(parts)):
                if seen and parts[k, 0] >= 0:
                    _combine(found, near[parts[k, 0]], parts[k, 1] * stride + parts[k, 2], AND)


def detect(below: Planes, subparts: np.ndarray, links: tuple[np.ndarray, np.ndarray], tolerance: int) -> Planes:
    """The centres at which every other subpart lies within `tolerance` of its place. See `Layer` for the arrays."""
    found = np.empty((len(subparts), below.bits.shape[1]), np.uint64)
    _detect(below.bits, *links, subparts, below.layout.stride, tolerance, found)
    return Planes(found, below.layout)


@kernel
def _cover(found: np.ndarray, parts: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    for part in range(len(found)):
        for k in range(parts.shape[1]):
            if parts[part, k] >= 0:
                _combine(out[part], found[part], -steps[part, k], OR)


def cover(found: Planes, subparts: np.ndarray) -> Planes:
    """The places of all subparts of each part's instances."""
    out = found.blank(len(subparts))
    _cover(found.bits, *_steps(subparts, found.layout), out.bits)
    return out


@kernel
def _claim(
    found: np.ndarray,
    free: np.ndarray,
    parts: np.ndarray,
    steps: np.ndarray,
    stride: int,
    tolerance: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    rows, near, used = scratch[0], scratch[1], scratch[2]
    for part in range(len(found)):
        kept = out[part]
        for k in range(parts.shape[1]):
            if parts[part, k] >= 0:
                _widen(free[parts[part, k]], stride, tolerance if k else 0, rows, near)
                _combine(kept, near, steps[part, k], OR)
        for w in range(len(kept)):
            kept[w] &= found[part, w]
        for k in range(parts.shape[1]):
            if parts[part, k] >= 0:
                for w in range(len(used)):
                    used[w] = 0
                _combine(used, kept, -steps[part, k], OR)
                _widen(used, stride, tolerance if k else 0, rows, near)
                plane = free[parts[part, k]]
                for w in range(len(plane)):
                    plane[w] &= ~near[w]


def unshared(found: Planes, below: Planes, subparts: np.ndarray, tolerance: int) -> Planes:
    """The instances with a subpart that no kept instance of an earlier part uses."""
    out, layout = found.blank(len(subparts)), found.layout
    scratch = found.blank(3).bits
    _claim(found.bits, below.bits.copy(), *_steps(subparts, layout), layout.stride, tolerance, scratch, out.bits)
    return out


@lru_cache(maxsize=64)
def _undersampling_plan(fine: Layout, factor: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each coarse row, the first bits of its fine rows, and of what each piece of 64 columns becomes.

    Then, for each piece, the mask of its columns, and the masks of the bits that move down by 1, 2, 4 ... 32 in turn.
    No bit overtakes another, and two meet only if they belong to one coarse cell.
    """
    coarse = fine.coarser(factor)
    borders = np.searchsorted(np.arange(fine.height) // factor, np.arange(coarse.height + 1))
    rows = np.minimum(borders[:-1, None] + np.arange(math.ceil(factor)), borders[1:, None] - 1)
    columns = np.arange(64 * ceil_div(fine.width, 64)).reshape(-1, 64)
    goals = (columns // factor).astype(np.int64)
    distances = columns % 64 - (goals - goals[:, :1])
    masks: list[tuple[np.ndarray, np.ndarray]] = [(columns < fine.width, columns % 64)]
    masks += [(distances >> k & 1, columns % 64 - distances % (1 << k)) for k in range(6)]
    moves = [np.bitwise_or.reduce(is_set.astype(np.uint64) << bit.astype(np.uint64), axis=1) for is_set, bit in masks]
    targets = coarse.row_starts(np.arange(coarse.height))[:, None] + goals[:, 0].astype(np.uint64)
    return fine.row_starts(rows), targets, np.stack(moves, axis=1)


@kernel
def _undersample(
    bits: np.ndarray, sources: np.ndarray, targets: np.ndarray, moves: np.ndarray, words: np.ndarray, out: np.ndarray
) -> None:
    """All parts take the same steps, so the loops over them are innermost, and vectorise."""
    six, last = np.uint64(6), np.uint64(63)
    out.fill(0)
    for row in range(len(sources)):
        for piece in range(len(moves)):
            inside = moves[piece, 0]
            for part in range(len(words)):
                words[part] = 0
            for k in range(sources.shape[1]):
                at, low = (sources[row, k] >> six) + np.uint64(piece), sources[row, k] & last
                for part in range(len(words)):
                    words[part] |= inside & ((bits[part, at] >> low) | (bits[part, at + ONE] << ONE << (last - low)))
            for k in range(6):
                moving, distance = moves[piece, k + 1], ONE << np.uint64(k)
                for part in range(len(words)):
                    words[part] = (words[part] & ~moving) | ((words[part] & moving) >> distance)
            at, low = targets[row, piece] >> six, targets[row, piece] & last
            for part in range(len(words)):
                out[part, at] |= words[part] << low
                out[part, at + ONE] |= words[part] >> ONE >> (last - low)


def undersample(planes: Planes, factor: float) -> Planes:
    """Move cell (y, x) to (y // factor, x // factor)."""
    coarse = planes.layout.coarser(factor)
    out, words = np.empty((len(planes.bits), coarse.words), np.uint64), np.empty(len(planes.bits), np.uint64)
    _undersample(planes.bits, *_undersampling_plan(planes.layout, factor), words, out)
    return Planes(out, coarse)


@kernel
def _common(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(first)):
        for j in range(len(second)):
            total = np.uint64(0)
            for w in range(first.shape[1]):
                total += _count(first[i, w] & second[j, w])
            out[i, j] = total


def common(first: Planes, second: Planes) -> np.ndarray:
    """The number of cells that each plane of `first` shares with each of `second`."""
    out = np.empty((len(first.bits), len(second.bits)), np.int64)
    _common(first.bits, second.bits, out)
    return out


@kernel
def _places(plane: np.ndarray, out: np.ndarray) -> int:
    """List the set bits in `out`, and return their number."""
    size = 0
    for w in range(len(plane)):
        word = plane[w]
        while word:
            out[np.uint64(size)] = 64 * w + np.int64(_count(~word & (word - ONE)))
            word &= word - ONE
            size += 1
    return size


@kernel
def _vote(
    centres: np.ndarray,
    others: np.ndarray,
    stride: int,
    samples: int,
    places: np.ndarray,
    present: np.ndarray,
    maps: np.ndarray,
) -> None:
    kinds, radius = len(others), maps.shape[1] // 2
    for other in range(kinds):
        for k in range(_places(others[other], places)):
            present[places[k] * kinds + other] = 1
    for centre in range(len(centres)):
        size = _places(centres[centre], places)
        taken = min(size, samples)
        for k in range(taken):
            first, last = k * size // taken, (k + 1) * size // taken
            corner, weight = places[(first + last) // 2] - radius * stride - radius, np.int32(last - first)
            for dy in range(maps.shape[1]):
                row, start = maps[centre, dy], np.uint64((corner + dy * stride) * kinds)
                for i in range(len(row)):
                    row[i] += weight * present[start + np.uint64(i)]


def vote(centres: Planes, others: Planes, samples: int, maps: np.ndarray) -> None:
    """Add to `maps[i, radius + dy, radius + dx, j]` (int32) the instances of centre i that have a j at (dy, dx).

    Where a centre has more than `samples` instances, they are cut in that many runs, and the middle one votes for each.
    """
    size = 64 * centres.layout.words
    present = np.zeros(size * len(others.bits), np.uint8)
    rows = maps.reshape(*maps.shape[:2], maps.shape[2] * maps.shape[3])
    _vote(centres.bits, others.bits, centres.layout.stride, samples, np.empty(size, np.uint32), present, rows)

"""Join the strokes of an outline that was drawn in several goes, as it must be when it is larger than the screen."""

from collections.abc import Callable, Sequence

import numpy as np

GAP_SHARE = 0.05  # of the length of two strokes, on average: ends that are closer than this meet
GAP_PIXELS = 2
NEIGHBOURS = 8  # the ends that each end is tried with


def length(points: np.ndarray) -> float:
    return float(_steps(points).sum())


def gap(points: np.ndarray) -> float:
    return float(np.linalg.norm(points[-1] - points[0]))


def is_open(points: np.ndarray) -> bool:
    """Not an outline that nearly closes, nor a polygon that only omits its last side."""
    return len(points) == 2 or (len(points) > 2 and gap(points) > max(_steps(points).max(), GAP_SHARE * length(points)))


def _steps(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


def join_strokes(
    strokes: Sequence[np.ndarray], may_join: Callable[[int, int], bool]
) -> list[tuple[list[int], np.ndarray]]:
    """For each chain of strokes whose ends meet: their indices, and all its points in order."""
    partners = _pair_ends(strokes, may_join) if len(strokes) > 1 else {}
    chains, used = [], set()
    # A chain with loose ends is walked from one of them. What is left after those are rings.
    for end in sorted(range(2 * len(strokes)), key=partners.__contains__):
        members, parts = [], []
        while end >= 0 and end // 2 not in used:
            index, is_last = divmod(end, 2)
            used.add(index)
            members.append(index)
            parts.append(strokes[index][::-1] if is_last else strokes[index])
            end = partners.get(end ^ 1, -1)
        if members:
            chains.append((members, np.concatenate(parts)))
    return chains


def _pair_ends(strokes: Sequence[np.ndarray], may_join: Callable[[int, int], bool]) -> dict[int, int]:
    """The end that each end meets, closest first. Stroke n has the ends 2n and 2n + 1."""
    from scipy.spatial import KDTree  # slow to import

    ends = np.concatenate([points[[0, -1]] for points in strokes])
    lengths = np.repeat([length(points) for points in strokes], 2)
    gaps, others = KDTree(ends).query(ends, min(NEIGHBOURS, len(ends)))
    own, rank = np.nonzero(gaps <= np.maximum(GAP_SHARE * (lengths[:, None] + lengths[others]) / 2, GAP_PIXELS))
    partners: dict[int, int] = {}
    for link in np.argsort(gaps[own, rank], kind="stable"):
        a, b = int(own[link]), int(others[own[link], rank[link]])
        if a // 2 != b // 2 and a not in partners and b not in partners and may_join(a // 2, b // 2):
            partners[a], partners[b] = b, a
    return partners

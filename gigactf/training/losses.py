"""Gradients of the cross-entropy between the context network's logits and the marks under them."""

import numpy as np
from numpy import float32, uint64

from gigactf.compiled import kernel

POINTS = 4  # a side: a larger node is compared with only so many of its marks


@kernel
def softmax(logits: np.ndarray, classes: int, labels: int) -> np.ndarray:
    """Of rows that start with `classes` x `labels` logits, class by class. The other columns become 0."""
    out, peaks = np.full_like(logits, -1e4), np.empty(labels, np.float32)
    for row in range(len(logits)):
        source, target = logits[row], out[row]
        peaks[:] = -1e30
        for k in range(classes):
            for i in range(uint64(labels)):
                peaks[i] = max(peaks[i], source[uint64(k * labels) + i])
        for k in range(classes):
            for i in range(uint64(labels)):
                target[uint64(k * labels) + i] = source[uint64(k * labels) + i] - peaks[i]
    flat = out.reshape(-1)
    for i in range(len(flat)):
        # exp, to 0.1%, in a form that vectorises. The cut keeps out denormal numbers, which slow every layer down.
        x = max(flat[i], float32(-20)) * float32(1 / 64)
        value = float32(1) + x * (float32(1) + x * (float32(1 / 2) + x * (float32(1 / 6) + x * float32(1 / 24))))
        for _ in range(6):
            value *= value
        flat[i] = value if flat[i] > float32(-20) else float32(0)
    for row in range(len(logits)):
        target = out[row]
        peaks[:] = 0
        for k in range(classes):
            for i in range(uint64(labels)):
                peaks[i] += target[uint64(k * labels) + i]
        for k in range(classes):
            for i in range(uint64(labels)):
                target[uint64(k * labels) + i] /= peaks[i]
    return out


@kernel
def node_errors(logits: np.ndarray, nodes: np.ndarray, side: int, marks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For nodes that are `side` marks wide. `weights[k]` is that of a mark of class k, and 0 is unlabelled."""
    classes, step = len(weights) - 1, max(side // POINTS, 1)
    errors, counts = softmax(logits, classes, 1), np.zeros(classes + 1, np.int64)
    for node in range(len(nodes)):
        top, left = nodes[node, 0] * side + step // 2, nodes[node, 1] * side + step // 2
        for y in range(top, top + side - step // 2, step):
            for x in range(left, left + side - step // 2, step):
                counts[marks[uint64(y), uint64(x)]] += step * step
        total = float32(0)
        for k in range(1, classes + 1):
            total += float32(counts[k]) * weights[k]
        for k in range(1, classes + 1):
            errors[node, k - 1] = errors[node, k - 1] * total - float32(counts[k]) * weights[k]
            counts[k] = 0
    return errors


@kernel
def label_errors(
    logits: np.ndarray, leaves: np.ndarray, side: int, marks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The same for the logits of each of a leaf's `side` x `side` labels."""
    classes, labels = len(weights) - 1, side * side
    errors, own = softmax(logits, classes, labels), np.empty(labels, np.float32)
    for leaf in range(len(leaves)):
        row = errors[leaf]
        for y in range(side):
            for x in range(side):
                mark = marks[uint64(leaves[leaf, 0] * side + y), uint64(leaves[leaf, 1] * side + x)]
                own[uint64(y * side + x)] = weights[mark]
                row[uint64(max(int(mark) - 1, 0) * labels + y * side + x)] -= float32(1)
        for k in range(classes):
            for i in range(uint64(labels)):
                row[uint64(k * labels) + i] *= own[i]
    return errors

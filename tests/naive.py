"""Slow, obvious versions of the kernels."""

import numpy as np

RING = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]


def codes(data, codebook):
    """Rows x columns x groups: the bin of each pixel in each group."""
    data = data.astype(int)
    if len(codebook.limits):
        planes = [_colour(data[..., 3 * i : 3 * i + 3], table) for i, table in enumerate(codebook.tables)]
        bands = data.shape[2]
        grey = (data @ [1, 2, 1] + 2) // 4 if bands == 3 else (data.sum(2) + bands // 2) // bands
        planes += [_texture(grey, radius, limits) for radius, limits in zip((1, 2, 4), codebook.limits, strict=True)]
    else:
        if data.shape[2] == 3:
            data = (data @ np.array([[77, 150, 29], [-43, -85, 128], [128, -107, -21]]).T >> 8) + np.array(
                [0, 128, 128]
            )
        planes = [table[data[..., band]] for band, table in enumerate(codebook.tables)]
    return np.stack(planes, 2) + np.cumsum((0, *codebook.groups[:-1]))


def _colour(data, table):
    return table[np.ravel_multi_index(tuple(np.moveaxis(data // 4, 2, 0)), (64,) * data.shape[2])]


def _texture(grey, radius, limits):
    rows, columns = np.indices(grey.shape)
    around = np.array(
        [
            grey[np.clip(rows + dy * radius, 0, len(grey) - 1), np.clip(columns + dx * radius, 0, grey.shape[1] - 1)]
            for dy, dx in RING
        ]
    )
    brighter = around > grey
    pattern = np.where((brighter != np.roll(brighter, 1, 0)).sum(0) <= 2, brighter.sum(0), 9)
    return 4 * pattern + (np.abs(around - grey).sum(0)[..., None] > limits).sum(2)


def codes_by_chunk(data, codebook):
    """As the index has them: texture does not look across a chunk's border."""
    starts = [range(0, side, 256) for side in data.shape[:2]]
    return np.vstack(
        [np.hstack([codes(data[y : y + 256, x : x + 256], codebook) for x in starts[1]]) for y in starts[0]]
    )


def shrink(data, covered, factor):
    out = np.zeros((-(-len(data) // factor), -(-data.shape[1] // factor), data.shape[2]), np.uint8)
    for y, x in np.ndindex(out.shape[:2]):
        square = np.s_[y * factor : (y + 1) * factor, x * factor : (x + 1) * factor]
        if covered[square].any():
            out[y, x] = np.floor(data[square][covered[square]].mean(0) + 0.5)
    return out


def logits(network, height, features):
    inputs = features / 255
    if network.first.shape[2]:
        inputs = np.maximum(inputs @ network.first[height] + network.first_bias[height], 0)
    else:
        inputs = inputs**2
    return inputs @ network.head[height] + network.head_bias[height]


def confidences(path_logits, biases):
    """Equations 3, 4 and 9 along one path from the top to a leaf: the confidence in each class at the end."""
    given, active = 0, 1
    for step, (values, bias) in enumerate(zip(path_logits, biases, strict=True)):
        chances = np.exp(values - values.max())
        chances[-1] *= step < len(biases) - 1
        chances /= chances.sum()
        given = given + active * ((1 - bias) * chances[:-1] + bias / (len(chances) - 1))
        active *= (1 - bias) * chances[-1]
    return given


def gathered(inputs, table):
    """For each row of the table, the rows of `inputs` that it lists, end to end; zeros for -1."""
    if table is None:
        return inputs
    rows = [[inputs[row] if row >= 0 else inputs.dtype.type(0) * inputs[0] for row in listed] for listed in table]
    return np.array(rows, inputs.dtype).reshape(len(table), table.shape[1] * inputs.shape[1])


def orthogonalised(matrix):
    """Muon's five steps, on the singular values themselves."""
    left, values, right = np.linalg.svd(matrix.astype(float), full_matrices=False)
    values /= (values**4).sum() ** 0.25
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return left * values @ right


def softmax(logits):
    chances = np.exp(logits - logits.max(-1, keepdims=True), dtype=float)
    return chances / chances.sum(-1, keepdims=True)

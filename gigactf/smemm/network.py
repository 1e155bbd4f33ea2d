"""P(state | observation): the weights of each height, and their evaluation in a fixed order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gigactf.compiled import kernel

ROWS = 4  # nodes that share one pass over the weights
COLUMNS = 32  # outputs are padded to a multiple of this


@dataclass(frozen=True, eq=False)
class Network:
    """The first axis of each array is the height. States are the classes, then "active".

    With a hidden layer, `hidden = relu(x @ first + first_bias)` and `logits = hidden @ head + head_bias`, where x
    holds square roots of shares. The paper's model has a hidden layer of width 0, and then
    `logits = x @ head + head_bias`, where x holds the shares themselves.
    """

    first: np.ndarray
    first_bias: np.ndarray
    head: np.ndarray
    head_bias: np.ndarray
    bias: np.ndarray  # the paper's efficiency bias, beta
    gate: np.ndarray  # a smaller P(active) is shared out among the classes

    @property
    def classes(self) -> int:
        return self.head.shape[2] - 1

    @cached_property
    def _padded(self) -> tuple[np.ndarray, ...]:
        def pad(array: np.ndarray) -> np.ndarray:
            return _aligned(np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % COLUMNS)]))

        head = np.pad(self.head, [(0, 0), (0, -self.first.shape[2] % COLUMNS), (0, 0)])
        return tuple(pad(a) for a in (self.first, self.first_bias, head, self.head_bias))

    def score(self, height: int, features: np.ndarray) -> np.ndarray:
        """The logits of nodes.

        Each sum runs in one order, so a node's result does not depend on the others in the call, as with BLAS it would.
        """
        logits = _score(features, *(array[height] for array in self._padded))
        return np.ascontiguousarray(logits[:, : self.classes + 1])


def _aligned(array: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line, which halves the cost of loading a vector from it."""
    space = np.empty(array.size + 16, np.float32)
    start = -space.ctypes.data % 64 // 4
    copy = space[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


# As wide as keeps ROWS sums in registers. It changes no result.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16


@intrinsic
def _multiply_tile(_: Any, inputs: Any, weights: Any, out: Any, column: Any) -> Any:
    """out[:ROWS, column:column + LANES] += inputs[:ROWS] @ weights[:, column:column + LANES].

    Written as vector instructions, since the compiler does not keep the sums of a plain loop in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, w, y = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(3))
        length, width = cgutils.unpack_tuple(builder, w.shape)
        vector = ir.VectorType(ir.FloatType(), LANES)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
        )

        def lanes(array: Any, row: Any) -> Any:
            return builder.bitcast(
                builder.gep(array.data, [builder.add(builder.mul(row, width), arguments[3])]), vector.as_pointer()
            )

        rows = [width.type(row) for row in range(ROWS)]
        sums = [cgutils.alloca_once_value(builder, builder.load(lanes(y, row), align=4)) for row in rows]
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        with cgutils.for_range(builder, length) as loop:
            weight = builder.load(lanes(w, loop.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                value = builder.load(builder.gep(x.data, [builder.add(builder.mul(row, length), loop.index)]))
                spread = builder.insert_element(vector(None), value, ir.IntType(32)(0))
                spread = builder.shuffle_vector(spread, spread, everywhere)
                builder.store(builder.call(fused, [spread, weight, builder.load(total)]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), lanes(y, row), align=4)

    return types.void(inputs, weights, out, types.intp), generate


@kernel
def _multiply(inputs: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for column in range(0, weights.shape[1], LANES):
        _multiply_tile(inputs, weights, out, column)


@kernel
def _score(
    features: np.ndarray, first: np.ndarray, first_bias: np.ndarray, head: np.ndarray, head_bias: np.ndarray
) -> np.ndarray:
    count, length = features.shape
    width = first.shape[1]
    inputs, hidden = np.empty((ROWS, length), np.float32), np.empty((ROWS, width), np.float32)
    flat = hidden.reshape(-1)
    logits = np.empty((count + ROWS, head.shape[1]), np.float32)
    for start in range(0, count, ROWS):
        for row in range(ROWS):
            source, target = features[min(start + row, count - 1)], inputs[row]
            for i in range(length):
                root = np.float32(source[i]) * np.float32(1 / 255)
                target[i] = root if width else root * root
            for j in range(width):
                hidden[row, j] = first_bias[j]
            for j in range(len(head_bias)):
                logits[start + row, j] = head_bias[j]
        if width:
            _multiply(inputs, first, hidden)
            for j in range(len(flat)):
                flat[j] = max(flat[j], np.float32(0))
            _multiply(hidden, head, logits[start:])
        else:
            _multiply(inputs, head, logits[start:])
    return logits[:count]

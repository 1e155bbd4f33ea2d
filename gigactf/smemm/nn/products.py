"""Products of many rows with small matrices, in vector instructions.

Each sum runs in one order, so a row's result does not depend on the other rows in the call, as with BLAS it would.
The inner loops are written in LLVM's terms, since the compiler does not keep the sums of a plain loop in registers.
All floats are float32, and all arrays contiguous.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gigactf.compiled import kernel

COLUMNS = 32  # every matrix has a multiple of this many
ABSENT = -1  # in a table of rows: a row of zeros
POLYNOMIAL = 3.4445, -4.7750, 2.0315  # the odd one that Muon applies to singular values
BATCH = 128  # rows that stay in the first cache while they are used again


def _has_wide_vectors() -> bool:
    try:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot tell on some systems
        return False


# As large a tile of sums as stays in registers. It changes no result.
ROWS, LANES = (8, 32) if _has_wide_vectors() else (4, 16)


class _Code:
    """What both inner loops are made of."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder, self.vector = builder, ir.VectorType(ir.FloatType(), LANES)
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def shape(self, array: Any) -> Any:
        return cgutils.unpack_tuple(self.builder, array.shape)

    def address(self, array: Any, row: Any, column: Any) -> Any:
        return self.builder.gep(array.data, [self.builder.add(self.builder.mul(row, self.shape(array)[1]), column)])

    def lanes(self, address: Any) -> Any:
        return self.builder.bitcast(address, self.vector.as_pointer())

    def spread(self, value: Any) -> Any:
        first = self.builder.insert_element(self.vector(None), value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

    def accumulate(self, total: Any, scalar: Any, vector: Any) -> None:
        """total += *scalar x vector"""
        kind = ir.FunctionType(self.vector, [self.vector] * 3)
        fused = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        terms = [self.spread(self.builder.load(scalar)), vector, self.builder.load(total)]
        self.builder.store(self.builder.call(fused, terms), total)

    def row_finder(self, inputs: Any, table: Any, zeros: Any, tabled: bool) -> Callable[[Any, Any], Any]:
        """A function from a row and a tap to the address of its inputs."""

        def find(row: Any, tap: Any) -> Any:
            if not tabled:
                return self.address(inputs, row, row.type(0))
            source = self.builder.load(self.address(table, row, tap))
            absent = self.builder.icmp_signed("<", source, source.type(0))
            return self.builder.select(absent, zeros.data, self.address(inputs, source, row.type(0)))

        return find


@intrinsic
def _multiply_tile(
    _: Any, inputs: Any, table: Any, zeros: Any, weights: Any, bias: Any, add: Any, floor: Any, out: Any, at: Any
) -> Any:
    """ROWS x LANES of `multiply`, from the row and column `at`. Past the last row, that row is repeated."""
    tabled, adding = table != types.none, add != types.none

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        inputs, table, zeros, weights, bias, add, floor, out, at = code.arguments
        (first, column), length = cgutils.unpack_tuple(builder, at), code.shape(inputs)[1]
        one, find = first.type(1), code.row_finder(inputs, table, zeros, tabled)
        last = builder.sub(code.shape(out)[0], one)
        rows = [builder.add(first, first.type(offset)) for offset in range(ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sums = []
        for row in rows:
            start = builder.load(code.lanes(builder.gep(bias.data, [column])), align=4)
            if adding:
                start = builder.fadd(start, builder.load(code.lanes(code.address(add, row, column)), align=4))
            sums.append(cgutils.alloca_once_value(builder, start))
        with cgutils.for_range(builder, code.shape(table)[1] if tabled else one) as tap:
            sources, top = [find(row, tap.index) for row in rows], builder.mul(tap.index, length)
            with cgutils.for_range(builder, length) as term:
                weight = builder.load(code.lanes(code.address(weights, builder.add(top, term.index), column)), align=4)
                for source, total in zip(sources, sums, strict=True):
                    code.accumulate(total, builder.gep(source, [term.index]), weight)
        for row, total in zip(rows, sums, strict=True):
            value, least = builder.load(total), code.spread(floor)
            value = builder.select(builder.fcmp_ordered(">", value, least), value, least)
            builder.store(value, code.lanes(code.address(out, row, column)), align=4)

    return types.void(inputs, table, zeros, weights, bias, add, types.float32, out, at), generate


@intrinsic
def _correlate_tile(_: Any, inputs: Any, table: Any, zeros: Any, errors: Any, out: Any, at: Any) -> Any:
    """Add to ROWS x LANES of `correlate`. `at` is the first and last row, the tap, the first input and the column."""
    tabled = table != types.none

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        inputs, table, zeros, errors, out, at = code.arguments
        start, stop, tap, first, column = cgutils.unpack_tuple(builder, at)
        find, top = code.row_finder(inputs, table, zeros, tabled), builder.mul(tap, code.shape(inputs)[1])
        terms = [builder.add(first, first.type(offset)) for offset in range(ROWS)]
        targets = [code.lanes(code.address(out, builder.add(top, term), column)) for term in terms]
        sums = [cgutils.alloca_once_value(builder, builder.load(target, align=4)) for target in targets]
        with cgutils.for_range(builder, stop, start) as row:
            source = builder.gep(find(row.index, tap), [first])
            error = builder.load(code.lanes(code.address(errors, row.index, column)), align=4)
            for offset, total in enumerate(sums):
                code.accumulate(total, builder.gep(source, [first.type(offset)]), error)
        for target, total in zip(targets, sums, strict=True):
            builder.store(builder.load(total), target, align=4)

    return types.void(inputs, table, zeros, errors, out, at), generate


@kernel
def multiply(
    inputs: np.ndarray,
    table: np.ndarray | None,
    weights: np.ndarray,
    bias: np.ndarray,
    add: np.ndarray | None,
    relu: bool,
) -> np.ndarray:
    """`inputs @ weights + bias + add`, without its negative values if `relu`.

    With a table of rows x taps, each row's inputs are those of the rows that it lists, end to end: a convolution.
    """
    count = len(inputs) if table is None else len(table)
    out, zeros = np.empty((count, weights.shape[1]), np.float32), np.zeros(inputs.shape[1], np.float32)
    floor = np.float32(0 if relu else -np.inf)
    for first in range(0, count, BATCH):
        for column in range(0, weights.shape[1], LANES):
            for row in range(first, min(first + BATCH, count), ROWS):
                _multiply_tile(inputs, table, zeros, weights, bias, add, floor, out, (row, column))
    return out


@kernel
def _standardise(features: np.ndarray, centre: np.ndarray, gain: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(features)):
        source, target = features[row], out[row]
        for i in range(len(source)):
            target[i] = (np.float32(source[i]) - centre[i]) * gain[i]


@kernel
def embed(
    features: np.ndarray, centre: np.ndarray, gain: np.ndarray, weights: np.ndarray, bias: np.ndarray, relu: bool
) -> np.ndarray:
    """`multiply` for `(features - centre) * gain`, which as floats would not fit the caches all at once."""
    out = np.empty((len(features), weights.shape[1]), np.float32)
    inputs, floor = np.empty((ROWS, features.shape[1]), np.float32), np.float32(0 if relu else -np.inf)
    for row in range(0, len(features), ROWS):
        _standardise(features[row : row + ROWS], centre, gain, inputs)
        for column in range(0, weights.shape[1], LANES):
            _multiply_tile(inputs, None, centre, weights, bias, None, floor, out[row : row + ROWS], (0, column))
    return out


@kernel
def correlate(inputs: np.ndarray, table: np.ndarray | None, errors: np.ndarray) -> np.ndarray:
    """`inputs.T @ errors`, with a table as in `multiply`: the gradient in its weights."""
    length, taps = inputs.shape[1], 1 if table is None else table.shape[1]
    out, zeros = np.zeros((taps * length, errors.shape[1]), np.float32), np.zeros(length, np.float32)
    for start in range(0, len(errors), BATCH):
        stop = min(start + BATCH, len(errors))
        for column in range(0, errors.shape[1], LANES):
            for tap in range(taps):
                for first in range(0, length, ROWS):
                    _correlate_tile(inputs, table, zeros, errors, out, (start, stop, tap, first, column))
    return out


@kernel
def correlate_features(features: np.ndarray, centre: np.ndarray, gain: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The gradient in the weights of `embed`."""
    length = -(-features.shape[1] // ROWS) * ROWS
    out, inputs = np.zeros((length, errors.shape[1]), np.float32), np.zeros((BATCH // 4, length), np.float32)
    for start in range(0, len(errors), len(inputs)):
        part = errors[start : start + len(inputs)]
        _standardise(features[start : start + len(inputs)], centre, gain, inputs)
        for column in range(0, errors.shape[1], LANES):
            for first in range(0, length, ROWS):
                _correlate_tile(inputs, None, centre, part, out, (0, len(part), 0, first, column))
    return out[: features.shape[1]]


@kernel
def orthogonalise(matrix: np.ndarray) -> np.ndarray:
    """The matrix with its singular values near 1, by Newton-Schulz steps on its Gram matrix, which is smaller."""
    gram, side = correlate(matrix, None, matrix), matrix.shape[1]
    norm, zeros = 1e-30, np.zeros(side, np.float32)
    for value in gram.reshape(-1):
        norm += np.float64(value) ** 2
    norm = np.sqrt(norm)
    factor = np.zeros((side, side), np.float32)
    for i in range(side):
        factor[i, i] = norm**-0.5
        for j in range(side):
            gram[i, j] *= np.float32(1 / norm)
    for _ in range(5):
        step = multiply(gram, None, gram, zeros, None, False)
        for i in range(side):
            for j in range(side):
                step[i, j] = np.float32(POLYNOMIAL[1]) * gram[i, j] + np.float32(POLYNOMIAL[2]) * step[i, j]
            step[i, i] += np.float32(POLYNOMIAL[0])
        factor = multiply(factor, None, step, zeros, None, False)
        gram = multiply(multiply(step, None, gram, zeros, None, False), None, step, zeros, None, False)
    return multiply(matrix, None, factor, zeros, None, False)


@kernel
def transposed(weights: np.ndarray, taps: int) -> np.ndarray:
    """The weights that take a gradient back through `multiply`: a row is the opposite neighbour of its neighbours."""
    length, width = len(weights) // taps, weights.shape[1]
    out = np.empty((taps * width, length), np.float32)
    for tap in range(taps):
        source, target = weights[(taps - 1 - tap) * length :], out[tap * width :]
        for j in range(width):
            for i in range(length):
                target[j, i] = source[i, j]
    return out


def aligned(array: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line, which halves the cost of loading a vector from it."""
    space = np.empty(array.size + 16, np.float32)
    start = -space.ctypes.data % 64 // 4
    copy = space[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def padded_width(width: int) -> int:
    return width + -width % COLUMNS

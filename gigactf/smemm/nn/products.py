"""Products of many rows with small matrices, in vector instructions.

Each sum runs in one order, so a row's result does not depend on the other rows in the call, as with BLAS it would.
The inner loops are written in LLVM's terms, since the compiler does not keep the sums of a plain loop in registers.
Training uses float32, and labelling int16, which is twice as fast and the same on every processor. All arrays are
contiguous.
"""

from collections.abc import Callable, Sequence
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
LARGEST = 32767  # of int16
BATCH = 128  # rows that stay in the first cache while they are used again


def _has_wide_vectors() -> bool:
    try:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot tell on some systems
        return False


# As large a tile of sums as stays in registers. It changes no result.
ROWS, LANES = (8, 32) if _has_wide_vectors() else (4, 16)


class _Code:
    """What the inner loops are made of. An element is a float32, or a pair of int16 if the sums are `whole` numbers."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, whole: bool = False) -> None:
        self.builder, self.whole = builder, whole
        self.vector = ir.VectorType(ir.IntType(32) if whole else ir.FloatType(), LANES)
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def shape(self, array: Any) -> Any:
        return cgutils.unpack_tuple(self.builder, array.shape)

    def address(self, array: Any, row: Any, column: Any) -> Any:
        return self.builder.gep(array.data, [self.builder.add(self.builder.mul(row, self.shape(array)[1]), column)])

    def load(self, address: Any) -> Any:
        lanes = ir.VectorType(address.type.pointee, LANES)
        return self.builder.load(self.builder.bitcast(address, lanes.as_pointer()), align=2)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, vector.type.as_pointer()), align=2)

    def pick(self, vector: Any, lanes: Sequence[int]) -> Any:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return self.builder.shuffle_vector(vector, vector, mask)

    def spread(self, value: Any) -> Any:
        first = self.builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
        return self.pick(first, [0] * LANES)

    def accumulate(self, total: Any, scalar: Any, vector: Any) -> None:
        """total += *scalar x vector"""
        builder, spread = self.builder, self.spread(self.builder.load(scalar))
        if self.whole:  # the compiler knows this for one instruction
            narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
            terms = builder.mul(*(builder.sext(builder.bitcast(v, narrow), wide) for v in (spread, vector)))
            pairs = builder.add(*(self.pick(terms, range(first, 2 * LANES, 2)) for first in (0, 1)))
            builder.store(builder.add(builder.load(total), pairs), total)
        else:
            kind = ir.FunctionType(self.vector, [self.vector] * 3)
            fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
            builder.store(builder.call(fused, [spread, vector, builder.load(total)]), total)

    def plus(self, sums: Any, values: Any, shift: Any) -> Any:
        if not self.whole:
            return self.builder.fadd(sums, values)
        return self.builder.add(sums, self.builder.shl(self.builder.sext(values, self.vector), self.spread(shift)))

    def finish(self, sums: Any, floor: Any, shift: Any) -> Any:
        builder, least = self.builder, self.spread(floor)
        if not self.whole:
            return builder.select(builder.fcmp_ordered(">", sums, least), sums, least)
        values, most = builder.ashr(sums, self.spread(shift)), self.spread(floor.type(LARGEST))
        values = builder.select(builder.icmp_signed(">", values, least), values, least)
        values = builder.select(builder.icmp_signed("<", values, most), values, most)
        return builder.trunc(values, ir.VectorType(ir.IntType(16), LANES))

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
    """ROWS x LANES of a product. `at` is the first row and column, and the shift. The last row fills a short tile."""
    tabled, adding, whole = table != types.none, add != types.none, weights.dtype == types.int32

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments, whole)
        inputs, table, zeros, weights, bias, add, floor, out, at = code.arguments
        (first, column, shift), length = cgutils.unpack_tuple(builder, at), code.shape(inputs)[1]
        one, find = first.type(1), code.row_finder(inputs, table, zeros, tabled)
        last, shift = builder.sub(code.shape(out)[0], one), builder.trunc(shift, ir.IntType(32))
        rows = [builder.add(first, first.type(offset)) for offset in range(ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sums = []
        for row in rows:
            start = code.load(builder.gep(bias.data, [column]))
            if adding:
                start = code.plus(start, code.load(code.address(add, row, column)), shift)
            sums.append(cgutils.alloca_once_value(builder, start))
        with cgutils.for_range(builder, code.shape(table)[1] if tabled else one) as tap:
            sources, top = [find(row, tap.index) for row in rows], builder.mul(tap.index, length)
            with cgutils.for_range(builder, length) as term:
                weight = code.load(code.address(weights, builder.add(top, term.index), column))
                for source, total in zip(sources, sums, strict=True):
                    code.accumulate(total, builder.gep(source, [term.index]), weight)
        for row, total in zip(rows, sums, strict=True):
            code.store(code.finish(builder.load(total), floor, shift), code.address(out, row, column))

    return types.void(inputs, table, zeros, weights, bias, add, weights.dtype, out, at), generate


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
        targets = [code.address(out, builder.add(top, term), column) for term in terms]
        sums = [cgutils.alloca_once_value(builder, code.load(target)) for target in targets]
        with cgutils.for_range(builder, stop, start) as row:
            source = builder.gep(find(row.index, tap), [first])
            error = code.load(code.address(errors, row.index, column))
            for offset, total in enumerate(sums):
                code.accumulate(total, builder.gep(source, [first.type(offset)]), error)
        for target, total in zip(targets, sums, strict=True):
            code.store(builder.load(total), target)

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
                _multiply_tile(inputs, table, zeros, weights, bias, add, floor, out, (row, column, 0))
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
            _multiply_tile(inputs, None, centre, weights, bias, None, floor, out[row : row + ROWS], (0, column, 0))
    return out


@kernel
def multiply_whole(
    inputs: np.ndarray,
    table: np.ndarray | None,
    pairs: np.ndarray,
    bias: np.ndarray,
    add: np.ndarray | None,
    relu: bool,
    shift: int,
) -> np.ndarray:
    """`multiply` for int16: `(inputs @ weights + bias) // 2**shift + add`, cut to the type's range.

    Each int32 of `pairs` holds the weights of two inputs in turn.
    """
    count, inputs_in_pairs = len(inputs) if table is None else len(table), inputs.view(np.int32)
    out, zeros = np.empty((count, pairs.shape[1]), np.int16), np.zeros(inputs_in_pairs.shape[1], np.int32)
    floor = np.int32(0 if relu else -LARGEST)
    for first in range(0, count, BATCH):
        for column in range(0, pairs.shape[1], LANES):
            for row in range(first, min(first + BATCH, count), ROWS):
                _multiply_tile(inputs_in_pairs, table, zeros, pairs, bias, add, floor, out, (row, column, shift))
    return out


@kernel
def embed_whole(features: np.ndarray, pairs: np.ndarray, bias: np.ndarray, relu: bool, shift: int) -> np.ndarray:
    """The same for bytes or levels, of which an odd count has a last pair of weights whose second is 0."""
    count, length = features.shape
    out, source = np.empty((count, pairs.shape[1]), np.int16), features.reshape(-1)
    wide = np.zeros((BATCH // 4, 2 * len(pairs)), np.int16)
    target, inputs, floor = wide.reshape(-1), wide.view(np.int32), np.int32(0 if relu else -LARGEST)
    for first in range(0, count, len(wide)):
        part = out[first : first + len(wide)]
        rows, run = (len(part), length) if length % 2 else (1, len(part) * length)  # one long run vectorises best
        for row in range(rows):
            start, to = np.uint64((first + row) * length), np.uint64(row * wide.shape[1])
            for i in range(np.uint64(run)):
                target[to + i] = source[start + i]
        for column in range(0, pairs.shape[1], LANES):
            for row in range(0, len(part), ROWS):
                _multiply_tile(inputs, None, bias, pairs, bias, None, floor, part, (row, column, shift))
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


def aligned(array: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """A copy of four-byte values that starts on a cache line, which halves the cost of loading a vector from it."""
    space: np.ndarray = np.empty(array.size + 16, dtype)
    start = -space.ctypes.data % 64 // 4
    copy = space[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def padded_width(width: int) -> int:
    return width + -width % COLUMNS

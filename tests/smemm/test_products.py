"""The vector kernels against NumPy."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gigactf.smemm.nn import products
from tests import naive

COUNTS = 0, 1, 3, 8, 13, 127, 129, 300  # around a tile and a batch


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def table_of(rng, count, rows):
    return np.where(rng.random((count, 9)) < 0.3, products.ABSENT, rng.integers(rows, size=(count, 9)))


def in_pairs(weights):
    even = np.pad(weights, [(0, len(weights) % 2), (0, 0)]).astype(np.int32)
    return even[::2] & 0xFFFF | even[1::2] << 16


def check_floats(count, tabled, adding):
    rng = np.random.default_rng(count)
    length, width, relu = rng.choice([1, 5, 32, 77]), rng.choice([32, 96]), bool(count % 2)
    inputs, table = normal(rng, 20 if tabled else count, length), table_of(rng, count, 20) if tabled else None
    weights, bias = normal(rng, length * (9 if tabled else 1), width), normal(rng, width)
    add = normal(rng, count, width) if adding else None
    expected = naive.gathered(inputs, table).astype(float) @ weights + bias + (add if adding else 0)
    found = products.multiply(inputs, table, weights, bias, add, relu)
    np.testing.assert_allclose(found, np.maximum(expected, 0) if relu else expected, atol=2e-4)
    part = np.s_[count // 3 : count // 2 + 1]
    rows = (inputs, table[part]) if tabled else (inputs[part], None)
    assert (products.multiply(*rows, weights, bias, add[part] if adding else None, relu) == found[part]).all()


def check_whole_numbers(count, tabled, adding):
    rng = np.random.default_rng(count)
    length, width, relu = rng.choice([2, 6, 32, 78]), rng.choice([32, 96]), bool(count % 2)
    shift = (0, 7, 13)[count % 3]
    inputs = rng.integers(-3000, 3000, (20 if tabled else count, length), np.int16)
    table, bias = table_of(rng, count, 20) if tabled else None, rng.integers(-(1 << 20), 1 << 20, width, np.int32)
    weights = rng.integers(-3000, 3000, (length * (9 if tabled else 1), width))
    add = rng.integers(-32767, 32768, (count, width), np.int16) if adding else None
    expected = (naive.gathered(inputs, table) @ weights + bias >> shift) + (add if adding else 0)
    found = products.multiply_whole(inputs, table, in_pairs(weights), bias, add, relu, shift)
    np.testing.assert_array_equal(found, np.clip(expected, 0 if relu else -32767, 32767))


def check_gradient(count, tabled):
    rng = np.random.default_rng(count)
    inputs, errors = normal(rng, 20 if tabled else count, rng.choice([32, 128])), normal(rng, count, 64)
    table = table_of(rng, count, 20) if tabled else None
    expected = naive.gathered(inputs, table).T.astype(float) @ errors
    np.testing.assert_allclose(products.correlate(inputs, table, errors), expected, atol=2e-4)


def check_features(count, length):
    rng, relu = np.random.default_rng(count), bool(count % 2)
    features, errors = rng.integers(0, 256, (count, length), np.uint8), normal(rng, count, 64)
    centre, gain = 128 + 30 * normal(rng, length), normal(rng, length) / 70
    weights, bias, inputs = normal(rng, length, 64), normal(rng, 64), (features - centre.astype(float)) * gain
    expected = np.maximum(inputs @ weights + bias, 0 if relu else -np.inf)
    np.testing.assert_allclose(products.embed(features, centre, gain, weights, bias, relu), expected, atol=2e-4)
    found = products.correlate_features(features, centre, gain, errors)
    np.testing.assert_allclose(found, inputs.T @ errors, atol=2e-4)
    weights, bias = rng.integers(-32767, 32768, (length, 64)), rng.integers(-(1 << 20), 1 << 20, 64, np.int32)
    expected = np.clip(features @ weights + bias >> 10, 0 if relu else -32767, 32767)
    np.testing.assert_array_equal(products.embed_whole(features, in_pairs(weights), bias, relu, 10), expected)
    levels, weights = rng.integers(0, 32768, features.shape, np.uint16), weights // 100
    expected = np.clip(levels @ weights + bias >> 13, 0 if relu else -32767, 32767)
    np.testing.assert_array_equal(products.embed_whole(levels, in_pairs(weights), bias, relu, 13), expected)


@pytest.mark.parametrize("check", [check_floats, check_whole_numbers])
@pytest.mark.parametrize(("tabled", "adding"), [(False, False), (False, True), (True, True)])
def test_products_equal_numpys(check, tabled, adding):
    for count in COUNTS:
        check(count, tabled, adding)


@pytest.mark.parametrize("tabled", [False, True])
def test_the_gradient_in_the_weights_equals_numpys(tabled):
    for count in COUNTS:
        check_gradient(count, tabled)


@pytest.mark.parametrize("length", [1, 3, 48, 77, 184])
def test_products_of_features_equal_numpys(length):
    for count in COUNTS:
        check_features(count, length)


@pytest.mark.skipif(products.LANES == 16, reason="the other tests already have the narrow tiles")
def test_the_tiles_of_narrower_processors_give_the_same(tmp_path):
    """Kernels read the tile's size when they are compiled, so this takes a process and a cache of its own."""
    script = """
from gigactf.smemm.nn import products
products.ROWS, products.LANES = 4, 16
from tests.smemm.test_products import *
for count in COUNTS:
    check_floats(count, True, True), check_whole_numbers(count, True, True)
    check_gradient(count, True), check_features(count, 77)
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "1"}
    if platform.machine() in ("x86_64", "AMD64"):
        environment |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=Path(__file__).parents[2], check=True)


@pytest.mark.parametrize("shape", [(288, 32), (32, 128), (7, 32), (77, 64)])
@pytest.mark.parametrize("size", [1e-6, 1, 1e4])
def test_orthogonalising_changes_only_the_singular_values(shape, size):
    matrix = normal(np.random.default_rng(0), *shape) * np.float32(size)
    np.testing.assert_allclose(products.orthogonalise(matrix), naive.orthogonalised(matrix), atol=5e-3)
    assert not products.orthogonalise(matrix * 0).any()


@pytest.mark.parametrize("taps", [1, 9])
def test_transposed_weights_turn_the_neighbourhood_round(taps):
    weights = normal(np.random.default_rng(0), taps, 5, 32)
    expected = weights[::-1].transpose(0, 2, 1).reshape(-1, 5)
    assert (products.transposed(weights.reshape(-1, 32), taps) == expected).all()


def test_an_aligned_copy_starts_on_a_cache_line():
    arrays = [np.arange(3 * count).reshape(3, count) for count in range(1, 20)]
    for array, copy in [(array, products.aligned(array, np.int32)) for array in arrays]:
        assert copy.ctypes.data % 64 == 0 and copy.dtype == np.int32 and (copy == array).all()

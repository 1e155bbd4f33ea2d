"""What shows that the pixels of an array are unchanged, without reading them from wherever they lie."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from gigactf import storage


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__") and hasattr(array, "chunksize")


def is_in_memory(array: Any) -> bool:
    return isinstance(array, np.ndarray) and _mapping(array) is None


def evidence(array: Any) -> str | None:
    """Text that changes whenever the pixels do; None if there is no such text."""
    digest = hashlib.sha256()
    inputs = [array]
    if is_dask(array):
        # Its name covers what is done to its inputs, but not what they hold by now.
        digest.update(array.name.encode())
        inputs = list(_inputs(array.__dask_graph__()))
        if sum(getattr(each, "size", 0) for each in inputs) < array.shape[0] * array.shape[1]:
            return None  # too few values to be the pixels, so some task fetches those by itself
    for each in inputs:
        if (marks := _marks(each)) is None:
            return None
        digest.update(marks)
    return digest.hexdigest()


def _inputs(graph: Any) -> Iterator[Any]:
    """The data and the tasks that a graph starts from."""
    for name, layer in sorted(graph.layers.items()):
        if not graph.dependencies[name]:
            values = layer.values() if layer.is_materialized() else [layer]
            yield from (getattr(value, "value", value) for value in values)  # Dask may wrap data in a node


def _marks(array: Any) -> bytes | None:
    if is_in_memory(array):
        if array.dtype.hasobject or array.dtype.kind in "SU":  # such as the names of files to read
            return None
        digest = hashlib.sha256(np.ascontiguousarray(array).tobytes())
        digest.update(np.ma.getmask(array).tobytes())
        return digest.digest()
    if isinstance(array, np.ndarray):
        mapping = _mapping(array)
        # Writes through a map need not change the file's time.
        if mapping is None or mapping.mode != "r" or np.ma.isMaskedArray(array):
            return None
        start = mapping.offset + array.ctypes.data - mapping.ctypes.data
        return repr((_stamp(str(mapping.filename)), start, array.shape, array.strides, array.dtype.str)).encode()
    if (root := _zarr_folder(getattr(array, "store", None))) is None:
        return None
    files = [
        os.path.join(parent, name) for parent, _, names in os.walk(os.path.join(root, array.path)) for name in names
    ]
    return repr([_stamp(file) for file in sorted(files)]).encode() if files else None


def _zarr_folder(store: Any) -> str | None:
    """Where a Zarr store lies on a disk. Dask opens even those through fsspec."""
    if "file" in getattr(getattr(store, "fs", None), "protocol", ()):
        return store.path
    return os.fspath(store.root) if isinstance(getattr(store, "root", None), os.PathLike) else None


def _stamp(path: str) -> str:
    return f"{path} {storage.stamp(path)}"


def _mapping(array: np.ndarray) -> np.memmap | None:
    """The whole memory map that an array is a view of."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) and array.filename else None

"""NumPy, Dask and xarray arrays as images."""

from __future__ import annotations

import hashlib
import math
import uuid
from typing import Any

import numpy as np

from gigactf.errors import ImageError
from gigactf.grid import Window
from gigactf.sources.array_evidence import evidence, is_dask, is_in_memory
from gigactf.sources.base import Pixels
from gigactf.sources.collar import without_collar
from gigactf.sources.options import Options
from gigactf.sources.reader import TILE, Header, Reader, check_size, default_roles, opening, pyramid, validity
from gigactf.sources.settling import settle
from gigactf.sources.stored import StoredSource

MAX_CHUNK = 2048


class ArraySource(StoredSource):
    """Rows x columns, or rows x columns x bands. The masked values of a masked array are no-data.

    `stated` is what xarray knew of it, as fields of its header. Then all axes after the second are bands.
    """

    def __init__(
        self, array: Any, options: Options, sent_as: str | None = None, stated: dict[str, Any] | None = None
    ) -> None:
        super().__init__("array", "array", options)
        has_bands_first = array.ndim == 3 and array.shape[0] <= 16 and min(array.shape[1:]) > 64
        if stated is None and (array.ndim not in (2, 3) or has_bands_first):
            raise ImageError(f"array: its shape is {array.shape}; give rows x columns, or rows x columns x bands")
        if options.stack:
            raise ImageError("array: files are stacked only on a file; join them to the array, as xarray.concat does")
        self._array, self._stated = array, stated
        self._sent_as = sent_as  # the identity that the process which pickled it found
        self._unproven = uuid.uuid4().hex  # the identity of pixels that nothing vouches for: work on them is not reused

    def with_options(self, options: Options) -> ArraySource:
        return ArraySource(self._array, options, self._sent_as, self._stated)

    def anew(self) -> ArraySource:
        return ArraySource(self._array, self.options, None, self._stated)

    def fingerprint(self) -> str:
        array = self._array
        digest = hashlib.sha256(repr((array.shape, array.dtype.name, self.options.token())).encode())
        if self._stated is not None:
            digest.update(repr(self._stated).encode())
        if self._sent_as is not None or not is_in_memory(array):
            digest.update(self._identity().encode())
        else:
            for data, valid in ArrayReader(array).read_rows(0, 0, array.shape[0]):
                digest.update(np.ascontiguousarray(data).view(np.uint8).data)
                digest.update(b"" if valid is None else valid.tobytes())
        return digest.hexdigest()[:32]

    def _identity(self) -> str:
        with opening(self.name):
            return self._sent_as or evidence(self._array) or self._unproven

    def _open_reader(self) -> Reader:
        reader: Reader = ArrayReader(self._array)
        if self._stated is not None:
            from gigactf.sources.data_arrays import describe

            reader.header = describe(reader.header, self._stated)
        reader = settle(reader, self.options)
        if self.options.finds_collars:
            reader = without_collar(reader, lazily=not is_in_memory(self._array))
        if self.options.cloud is None:
            return reader
        from gigactf.sources.layers import Layer, combine_layers

        return combine_layers([Layer(self.name, reader)], self.options.cloud)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy would find another identity: a memory map arrives as plain memory, and a graph is laid out anew.
        is_plain = self._sent_as is None and is_in_memory(self._array)
        return ArraySource, (self._array, self.options, None if is_plain else self._identity(), self._stated)


class ArrayReader(Reader):
    def __init__(self, array: Any) -> None:
        self._array = array
        shape, bands = (int(array.shape[0]), int(array.shape[1])), math.prod(array.shape[2:])
        dtype = np.dtype(array.dtype).newbyteorder("=")
        check_size(shape, bands, dtype)
        self.header = Header(
            "Dask array" if is_dask(array) else "array",
            pyramid([shape], [self._tile()]),
            dtype,
            default_roles(bands, colour=bands == 3),
            masked="the array's mask" if np.ma.isMaskedArray(array) else None,
        )

    def _tile(self) -> tuple[int, int]:
        if not is_dask(self._array):
            return TILE, TILE
        # A slice computes the whole of each chunk that it touches, so tiles follow the chunks.
        rows, columns = self._array.chunksize[:2]
        return (rows, columns) if columns == self._array.shape[1] else (min(rows, MAX_CHUNK), min(columns, MAX_CHUNK))

    def read(self, level: int, window: Window) -> Pixels:
        part = self._array[window.slices]
        if is_dask(part):
            part = _compute(part)
        part = np.asanyarray(part).reshape(*window.shape, -1)
        valid = validity(~np.ma.getmaskarray(part)) if np.ma.isMaskedArray(part) else None
        if valid is not None and (valid == valid[..., :1]).all():
            valid = valid[..., 0]
        return Pixels(np.asarray(part, self.header.dtype), valid)


def _compute(array: Any) -> np.ndarray:
    """In this thread: waiting for other tasks from inside a task can deadlock a cluster."""
    return array.compute(scheduler="synchronous")

"""Sharded zarr v3 arrays in which each shard has one writer, and knows which run wrote it.

Any zarr reader opens them. They are written here because the zarr library spends longer on one chunk than
we do on decoding and counting its pixels, and cannot tell an absent chunk from an empty one. A shard holds:
its table of chunks with a checksum; a stamp; the place of its note; the chunks; and the note, which is JSON.
"""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

import google_crc32c
import imagecodecs
import numpy as np

from gigactf import storage
from gigactf.errors import StoreError
from gigactf.grid import Window

ABSENT = 2**64 - 1
TRAILER = struct.Struct("<32sQQ")  # stamp, and the note's offset and size
OURS = re.compile(rf"c(\.\d+)+|\.\w+{re.escape(storage.PARTIAL)}.*")

Place = tuple[int, int]


def _sealed(data: bytes) -> bytes:
    return data + google_crc32c.value(data).to_bytes(4, "little")


def _unsealed(data: bytes) -> bytes | None:
    body = data[:-4]
    return body if google_crc32c.value(body).to_bytes(4, "little") == data[-4:] else None


def read_json(path: str) -> dict[str, Any] | None:
    """The object in a file, or None if there is no such file or no object in it."""
    try:
        value = json.loads(storage.read_bytes(path))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError as error:
        raise storage.failure(path, "read it", error) from None
    return value if isinstance(value, dict) else None


def write_json(path: str, value: dict[str, Any]) -> None:
    storage.write_bytes(path, json.dumps(value, indent=1, allow_nan=False).encode(), b"\n")


@dataclass(frozen=True)
class ShardedArray:
    """Chunks divide the first two axes only. A shard with another `stamp` counts as absent."""

    path: str
    shape: tuple[int, ...]
    dtype: str
    chunk: tuple[int, int]
    shard: tuple[int, int]  # in chunks
    stamp: str
    fill: int = 0

    @classmethod
    def open(cls, path: str) -> ShardedArray:
        try:
            meta: Any = read_json(storage.join(path, "zarr.json"))
            chunk, shard = meta["codecs"][0]["configuration"]["chunk_shape"], meta["chunk_grid"]["configuration"]
            per_shard = shard["chunk_shape"][0] // chunk[0], shard["chunk_shape"][1] // chunk[1]
            stamp, fill = meta["attributes"]["stamp"], meta["fill_value"]
            return cls(path, tuple(meta["shape"]), meta["data_type"], (chunk[0], chunk[1]), per_shard, stamp, fill)
        except (KeyError, TypeError):
            raise StoreError(
                f"{storage.public(path)}: missing or damaged; run the command that wrote it again"
            ) from None

    def create(self, **attributes: Any) -> None:
        """Write the metadata. Shards that are there stay."""
        rest = list(self.shape[2:])
        plain = {"name": "bytes", "configuration": {"endian": "little"}}
        shuffle = "bitshuffle" if self._shuffle else "noshuffle"
        blosc = {"cname": "lz4", "clevel": 1, "shuffle": shuffle, "typesize": self._item, "blocksize": 0}
        sharding = {
            "chunk_shape": [*self.chunk, *rest],
            "codecs": [plain, {"name": "blosc", "configuration": blosc}, {"name": "crc32c"}],
            "index_codecs": [plain, {"name": "crc32c"}],
            "index_location": "start",
        }
        span = [self.chunk[0] * self.shard[0], self.chunk[1] * self.shard[1], *rest]
        meta = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": span}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": self.fill,
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
            "attributes": {"stamp": self.stamp, **attributes},
            "dimension_names": self._dimension_names,
        }
        write_json(storage.join(self.path, "zarr.json"), meta)

    def shard_of(self, row: int, column: int) -> Shard:
        """The shard that holds this chunk."""
        return Shard(self, (row // self.shard[0], column // self.shard[1]))

    def read(self, window: Window, strict: bool = True) -> np.ndarray:
        """A window inside the array. Absent chunks are filled; so are absent shards and damage, unless `strict`."""
        out = np.full((*window.shape, *self.shape[2:]), self.fill, self.dtype)
        for piece in window.split(self.chunk[0] * self.shard[0], self.chunk[1] * self.shard[1]):
            shard = self.shard_of(piece.y0 // self.chunk[0], piece.x0 // self.chunk[1])
            for place in piece.tiles(*self.chunk):
                if (chunk := shard.get(place)) is not None:
                    area = Window.tile(*place, *self.chunk)
                    shared = area.clip(window)
                    out[shared.within(window)] = chunk[shared.within(area)]
                elif strict and (not shard.found or place in shard):
                    raise shard.unusable()
        return out

    @property
    def _dimension_names(self) -> list[str]:
        """xarray needs them, and one size for a name. Deeper arrays have grids of their own, so they share none."""
        stem = storage.name_of(self.path).removesuffix(".zarr")
        return ["y", "x"] if len(self.shape) == 2 else [f"{stem}_{axis}" for axis in range(len(self.shape))]

    @property
    def _shuffle(self) -> int:
        """Blosc's mode. Small counts pack well bit by bit, and labels, being runs and repeated rows, as they are."""
        return 2 if len(self.shape) > 2 else 0

    @property
    def _item(self) -> int:
        return np.dtype(self.dtype).itemsize


def sweep(folder: str, shards: bool) -> None:
    """Delete the scratch files of killed writers from a folder, and its shards if asked. Nothing else is touched."""
    for name in storage.list_folder(folder):
        if OURS.fullmatch(name) and (shards or name.startswith(".")):
            storage.remove(storage.join(folder, name))


class Shard:
    """One file of an array. Chunks are addressed by their row and column in the whole array."""

    def __init__(self, array: ShardedArray, place: Place) -> None:
        self.array = array
        self.path = storage.join(array.path, ".".join(map(str, ["c", *place, *[0] * (len(array.shape) - 2)])))
        self._table = np.full((*array.shard, 2), ABSENT, "<u8")
        self._header = self._table.nbytes + 4 + TRAILER.size
        self._stamp = array.stamp.encode()[:32].ljust(32)
        self._note = (0, 0)
        self._opened_as = header = self._read(0, self._header)
        table = _unsealed(header[: -TRAILER.size]) if len(header) == self._header else None
        self.found = False
        if table is not None and header[-TRAILER.size :].startswith(self._stamp):
            self.found, self._note = True, TRAILER.unpack(header[-TRAILER.size :])[1:]
            self._table = np.frombuffer(table, "<u8").reshape(self._table.shape)

    def __contains__(self, place: Place) -> bool:
        return bool(self._table[self._slot(place)][0] != ABSENT)

    def get(self, place: Place) -> np.ndarray | None:
        """A whole chunk, or None if it is absent or fails its checksum."""
        data = _unsealed(self._read(*self._table[self._slot(place)].tolist())) if place in self else None
        if data is None:
            return None
        chunk = np.empty((*self.array.chunk, *self.array.shape[2:]), self.array.dtype)
        imagecodecs.blosc_decode(data, numthreads=1, out=chunk.data.cast("B"))
        return chunk

    def unchanged(self) -> bool:
        """Whether the file still has the table that was read."""
        return self._read(0, self._header) == self._opened_as

    def verified_note(self) -> dict[str, Any] | None:
        """The note, if it and every chunk pass their checksums."""
        end = sum(self._note)
        data = self._read(0, end) if self.found and end < 1 << 32 else b""
        spans = [span for span in self._table.reshape(-1, 2).tolist() if span[0] != ABSENT] + [list(self._note)]
        if len(data) == end and all(_unsealed(data[start : start + size]) for start, size in spans):
            return json.loads(data[self._note[0] : end - 4])
        return None

    def unusable(self) -> StoreError:
        problem = "is damaged" if self.found else "is missing, damaged or from another run"
        return StoreError(f"{storage.public(self.path)} {problem}; run the command that wrote it again to rebuild it")

    @contextmanager
    def writing(self, keep: bool = False) -> Iterator[ShardWriter]:
        """Replace the shard when the block ends. With `keep`, old chunks stay, and with no new one so does the file."""
        with ExitStack() as stack:
            writer = ShardWriter(self, stack)
            yield writer
            if keep and not writer.started:
                return
            for slot in np.argwhere((writer.table[..., 0] == ABSENT) & (self._table[..., 0] != ABSENT) & keep).tolist():
                data = self._read(*self._table[tuple(slot)].tolist())
                if _unsealed(data):
                    writer.table[tuple(slot)] = writer.append(data)
            note = writer.append(_sealed(json.dumps(writer.note).encode()))
            writer.file.seek(0)
            writer.file.write(_sealed(writer.table.tobytes()) + TRAILER.pack(self._stamp, *note))

    def _slot(self, place: Place) -> Place:
        return place[0] % self.array.shard[0], place[1] % self.array.shard[1]

    def _read(self, start: int, size: int) -> bytes:
        try:
            return storage.read_range(self.path, start, size)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise storage.failure(self.path, "read it", error) from None


class ShardWriter:
    """Streams chunks to a scratch file, which it opens at the first."""

    file: IO[bytes]

    def __init__(self, shard: Shard, stack: ExitStack) -> None:
        self._shard, self._stack = shard, stack
        self.table = np.full_like(shard._table, ABSENT)
        self.note: dict[str, Any] = {}
        self.started = False

    def __contains__(self, place: Place) -> bool:
        return bool(self.table[self._shard._slot(place)][0] != ABSENT)

    def put(self, place: Place, values: np.ndarray) -> None:
        """Store a chunk, which may be cut short at the array's edge."""
        array = self._shard.array
        if values.shape[:2] != array.chunk:
            whole = np.zeros((*array.chunk, *array.shape[2:]), array.dtype)
            whole[: len(values), : values.shape[1]] = values
            values = whole
        data = imagecodecs.blosc_encode(
            np.ascontiguousarray(values, array.dtype),
            1,
            compressor="lz4",
            shuffle=array._shuffle,
            typesize=array._item,
            numthreads=1,
        )
        self.table[self._shard._slot(place)] = self.append(_sealed(data))

    def append(self, data: bytes) -> tuple[int, int]:
        if not self.started:
            scratch = self._stack.enter_context(storage.replacing(self._shard.path))
            self.file = self._stack.enter_context(open(scratch, "wb"))  # noqa: SIM115
            self._end, self.started = self.file.seek(self._shard._header), True
        self._end += self.file.write(data)
        return self._end - len(data), len(data)

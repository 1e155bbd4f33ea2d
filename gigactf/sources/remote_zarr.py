"""A Zarr store at a URL, read through `storage`, so that it has the logins, retries and redirects of any other file."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import Any, NoReturn

from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from gigactf import storage


class RemoteStore(Store):
    supports_writes = supports_deletes = supports_partial_writes = supports_listing = False

    def __init__(self, url: str) -> None:
        super().__init__(read_only=True)
        self._url = url

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RemoteStore) and other._url == self._url

    def __repr__(self) -> str:
        return storage.public(self._url)

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        try:
            return prototype.buffer.from_bytes(await asyncio.to_thread(_read, storage.join(self._url, key), byte_range))
        except FileNotFoundError:
            return None

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, byte_range) for key, byte_range in key_ranges))

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(storage.exists, storage.join(self._url, key))

    def _unsupported(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError("a remote image is read by key only")

    set = set_partial_values = delete = list = list_prefix = list_dir = _unsupported


def _read(url: str, wanted: ByteRequest | None) -> bytes:
    if wanted is None:
        return storage.read_bytes(url)
    if isinstance(wanted, RangeByteRequest):
        return storage.read_range(url, wanted.start, wanted.end - wanted.start)
    size = storage.size_of(url)
    start = wanted.offset if isinstance(wanted, OffsetByteRequest) else max(size - wanted.suffix, 0)
    return storage.read_range(url, start, size - start)

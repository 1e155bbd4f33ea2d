"""The folder of a large image's tiles: its further arrays, and where it goes."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property

from gigactf import ownership, storage
from gigactf.results.folder import TABLE, ResultFolder, plane_path, read_summary
from gigactf.results.tables import table_kind
from gigactf.shards import ShardedArray
from gigactf.tiles.within import Within

BESIDE = "-tiles"
HEADER = ("row", "column", "x", "y", "width", "height", "id", "class", "score")  # of its table


@dataclass(frozen=True)
class TileFolder(ResultFolder):
    names: tuple[str, ...] = ("labels", "confidence")
    thumbnail: int = 1  # pixels a side of each cell's picture
    columns: int = 0  # of the features, if they are kept

    @cached_property
    def planes(self) -> dict[str, ShardedArray]:
        planes = ResultFolder(*(getattr(self, field.name) for field in fields(ResultFolder))).planes

        def deep(name: str, dtype: str, *rest: int) -> ShardedArray:
            path = plane_path(self.path, name)
            return replace(planes["confidence"], path=path, shape=(*self.shape, *rest), dtype=dtype)

        planes["thumbnails"] = deep("thumbnails", "uint8", self.thumbnail, self.thumbnail, 3)
        return planes | ({"features": deep("features", "float32", self.columns)} if self.columns else {})

    def claim(self, image: str, image_fingerprint: str) -> None:
        ownership.check(storage.join(self.path, TABLE), table_kind(HEADER))
        super().claim(image, image_fingerprint)


def free_path(path: str, within: Within | None) -> str:
    """`path`, or a name beside it if it holds a quad-tree's result, finished or not, or the one that is being read."""
    while storage.exists(storage.join(plane_path(path, "stop_depth"), "zarr.json")) or (
        within and (read_summary(path) or {}).get("fingerprint") == within.result.fingerprint
    ):
        path += BESIDE
    return path

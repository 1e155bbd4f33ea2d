"""Files that make one image together: where each lies in the grid of the whole."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gigactf import storage
from gigactf.errors import ImageError
from gigactf.grid import Window, ceil_div
from gigactf.sources.base import Georeference, Pixels
from gigactf.sources.collar import without_collar
from gigactf.sources.reader import MAX_TILE, Header, Reader, check_size, pyramid, some
from gigactf.sources.retiled import Retiled


class Part:
    """One file, and where it lies in the full-resolution grid of the whole."""

    def __init__(self, path: str, stored: Reader, box: np.ndarray, collar: bool = False) -> None:
        self.path, self.stored, self.header = path, stored, stored.header
        self.box = box  # top, left, bottom and right
        self._collar = collar  # whether to look for one
        # How many pixels of the whole make one pixel of each of its levels.
        self.factors = [float(box[3] - box[1]) / level.shape[1] for level in self.header.levels]

    @cached_property
    def reader(self) -> Reader:
        """Made on first use, since looking for a collar decodes pixels, and a mosaic may have thousands of files."""
        return Retiled(without_collar(self.stored) if self._collar else self.stored)

    def read(self, scale: tuple[float, float], window: Window) -> tuple[Window, Pixels]:
        """The share of a window of the whole, at a level of the given scale, that this file covers."""
        level = max((n for n, factor in enumerate(self.factors) if factor <= 1.1 * scale[1]), default=0)
        box = self.box / (scale * 2)
        area = Window(*np.ceil(box - 0.5).astype(int).tolist()).clip(window)
        if not area.area:
            return area, Pixels(np.empty((*area.shape, len(self.header.roles)), self.header.dtype))
        # Each pixel takes the file's nearest, which on a shared grid is a plain copy.
        rows, columns = (
            ((np.arange(area[axis], area[axis + 2]) + 0.5 - box[axis]) * size / (box[axis + 2] - box[axis]))
            .astype(int)
            .clip(0, size - 1)
            for axis, size in enumerate(self.header.levels[level].shape)
        )
        source = Window(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)
        try:
            data, valid = self.reader.read(level, source)
        except Exception as error:
            raise ValueError(f"{storage.name_of(self.path)}: {error.__cause__ or error}") from None
        if source.shape != area.shape:
            nearest = np.ix_(rows - source.y0, columns - source.x0)
            data, valid = data[nearest], None if valid is None else valid[nearest]
        return area, Pixels(data, valid)


class Combined(Reader):
    def __init__(self, parts: list[Part], header: Header) -> None:
        self._parts, self.header = parts, header
        self.files: Sequence[str] = ()  # those of its parts, where the user named only a description of them

    def other_files(self) -> Sequence[str]:
        return [*self.files, *(file for part in self._parts for file in part.stored.other_files())]


def whole_header(parts: list[Part], finest: Header, geo: Georeference | None, shape: tuple[int, int]) -> Header:
    """What a mosaic and a stack of bands have in common."""
    headers = [part.header for part in parts]
    shapes = [(ceil_div(shape[0], factor), ceil_div(shape[1], factor)) for factor in _reductions(parts)]
    check_size(shape, len(finest.roles), finest.dtype)
    sayers: dict[str, list[str]] = {}
    for part in parts:
        for note in part.header.notes:
            sayers.setdefault(note, []).append(storage.name_of(part.path))
    header = replace(
        finest,
        levels=pyramid(shapes, [(MAX_TILE, MAX_TILE)] * len(shapes)),
        geo=geo,
        nodata=finest.nodata if len({str(each.nodata) for each in headers}) == 1 else None,
        masked=next((each.masked for each in headers if each.masked), None),
        has_mask=any(each.has_mask for each in headers),
        details={"files": str(sum(int(each.details.get("files", 1)) for each in headers))},
        striped=any(Retiled(part.stored).header.striped for part in parts),
        covered=None,
        gap_values=finest.gap_values if len({(each.gap_values, each.names) for each in headers}) == 1 else (),
        series=(),
        chosen_series=0,
        notes=tuple(f"{some(names)}: {note}" for note, names in sayers.items()),
        rules=frozenset().union(*(each.rules for each in headers)),
    )
    if header.nodata is None and any(each.nodata is not None for each in headers):
        header = replace(header.marking("each file's own value"), has_mask=True)
    if geo is not None:
        from gigactf.sources.ground import ground_pixel_size

        header.pixel_size = ground_pixel_size(geo, shape)
    return header


def _reductions(parts: list[Part]) -> list[int]:
    """The factors at which every file has an overview."""
    most = max(parts, key=lambda part: len(part.factors))
    factors = sorted({round(factor) for factor in most.factors} - {0, 1})
    shared = [f for f in factors if all(any(abs(own / f - 1) < 0.1 for own in part.factors) for part in parts)]
    return [1, *shared]


def place(
    readers: dict[str, Reader], frame: Sequence[int] | None = None
) -> tuple[Header, Georeference | None, tuple[int, int], np.ndarray]:
    """The finest file, whose grid the whole takes; the whole's georeference and shape; and each file's box in it.

    The whole spans the files at the positions in `frame`, or else all.
    """
    paths, headers = list(readers), [reader.header for reader in readers.values()]
    frame = list(frame or range(len(paths)))
    shapes = [header.levels[0].shape for header in headers]
    transforms = [header.geo and header.geo.transform for header in headers]
    if not any(transforms) and len(set(shapes)) == 1 and all(len(header.roles) == 1 for header in headers):
        return headers[0], headers[0].geo, shapes[0], np.array([(0, 0, *shape) for shape in shapes], float)
    for path, transform in zip(paths, transforms, strict=True):
        if not transform:
            raise ImageError(
                f"{storage.public(path)}: it has no map position, which each file of a mosaic needs; "
                "without one, files must be single bands of one size"
            )

    from gigactf.sources.ground import same_crs

    matrices = np.array([(*transform, 0, 0, 1) for transform in transforms if transform]).reshape(-1, 3, 3)
    sizes = np.abs(np.linalg.det(matrices))
    finest = frame[np.argmax(sizes[frame] < sizes[frame].min() * (1 + 1e-6))]
    systems = [header.geo.crs if header.geo else None for header in headers]
    boxes = []
    for path, crs, (height, width), matrix in zip(paths, systems, shapes, matrices, strict=True):
        if not same_crs(crs, systems[finest]):
            raise misfit(path, paths[finest], "has another CRS than", "reproject it, or add it as bands with --stack")
        (across, shear_x, left), (shear_y, down, top), _ = np.linalg.solve(matrices[finest], matrix)
        if min(across, down) <= 0 or math.hypot(shear_x * height, shear_y * width) > 0.5:
            raise misfit(path, paths[finest], "is turned or flipped against", "resample it, with gdalwarp for example")
        boxes.append(np.round((top, left, top + down * height, left + across * width), 3))
    top, left = np.rint(np.array(boxes)[frame, :2].min(axis=0))
    transform = matrices[finest] @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    geo = Georeference(systems[finest], tuple(transform[:2].ravel().tolist()))
    placed = np.subtract(boxes, (top, left, top, left))
    return headers[finest], geo, (round(placed[frame, 2].max()), round(placed[frame, 3].max())), placed


def shared_areas(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """How much of a box each of the others covers."""
    return (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(axis=1)


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)


def misfit(path: str, other: str, how: str, advice: str) -> ImageError:
    return ImageError(f"{storage.public(path)}: it {how} {storage.name_of(other)}; {advice}")

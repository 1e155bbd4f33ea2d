"""Several files as one image: side by side in a mosaic, or one upon another as its bands."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gigactf import storage
from gigactf.errors import ImageError
from gigactf.grid import Window, ceil_div
from gigactf.sources.bands import has_value
from gigactf.sources.base import Georeference, Pixels
from gigactf.sources.paths import mosaic_files, stem_of
from gigactf.sources.reader import MAX_TILE, Header, Reader, both_valid, check_size, pyramid, stack_bands, validity
from gigactf.sources.retiled import Retiled


class Part:
    """One file, and where it lies in the full-resolution grid of the whole."""

    def __init__(self, path: str, reader: Reader, box: np.ndarray) -> None:
        self.path, self.reader, self.header = path, Retiled(reader), reader.header
        self._box = box  # top, left, bottom and right
        # How many pixels of the whole make one pixel of each of its levels.
        self.factors = [float(box[3] - box[1]) / level.shape[1] for level in self.header.levels]

    def read(self, scale: tuple[float, float], window: Window) -> tuple[Window, Pixels]:
        """The share of a window of the whole, at a level of the given scale, that this file covers."""
        level = max((n for n, factor in enumerate(self.factors) if factor <= 1.1 * scale[1]), default=0)
        box = self._box / (scale * 2)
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


class _Combined(Reader):
    def __init__(self, parts: list[Part], header: Header, folder: str | None) -> None:
        self._parts, self._folder, self.header = parts, folder, header

    def other_files(self) -> Sequence[str]:
        listed = mosaic_files(self._folder) if self._folder else []  # anew, to notice a file that was added
        return [*listed, *(file for part in self._parts for file in part.reader.other_files())]


class Stack(_Combined):
    def read(self, level: int, window: Window) -> Pixels:
        bands = []
        for part in self._parts:
            _, (data, valid) = part.read(self.header.levels[level].scale, window)
            if self.header.nodata is None:  # the files disagree on it
                valid = both_valid(valid, has_value(data, part.header.nodata))
            bands.append(Pixels(data, valid))
        return stack_bands(bands)


class Mosaic(_Combined):
    """Where files overlap, the last one that has data there is used, as in a VRT."""

    def __init__(self, parts: list[Part], header: Header, folder: str | None, boxes: np.ndarray) -> None:
        super().__init__(parts, header, folder)
        self._boxes = boxes

    def read(self, level: int, window: Window) -> Pixels:
        scale, roles = self.header.levels[level].scale, self.header.roles
        extent = np.multiply(window, scale * 2)
        near = (self._boxes[:, :2] < extent[2:]).all(axis=1) & (self._boxes[:, 2:] > extent[:2]).all(axis=1)
        data, valid = np.zeros((*window.shape, len(roles)), self.header.dtype), np.zeros(window.shape, bool)
        for index in np.flatnonzero(near):
            part = self._parts[index]
            area, pixels = part.read(scale, window)
            if not area.area:
                continue
            place = area.within(window)
            paint = both_valid(pixels.valid, has_value(pixels.data, part.header.nodata))
            if "alpha" in roles:  # whether it is a mask is settled later, for the whole
                paint = both_valid(paint, validity((pixels.data[..., roles.index("alpha")] > 0) | ~valid[place]))
            if paint is None:
                data[place], valid[place] = pixels.data, True
            else:
                np.copyto(data[place], pixels.data, where=(paint | ~valid[place])[..., None])
                valid[place] |= paint
        return Pixels(data, validity(valid))


def combine(readers: dict[str, Reader], mosaic: bool, folder: str | None = None) -> Reader:
    """Files of one extent are bands, unless a mosaic is asked for and they have several bands each."""
    if not readers:
        raise ValueError("it holds no images")
    paths, headers = list(readers), [reader.header for reader in readers.values()]
    finest, geo, boxes = _place(paths, headers)
    shape = round(boxes[:, 2].max()), round(boxes[:, 3].max())
    elsewhere = (np.abs(boxes - (0, 0, *shape)) >= 0.5).any(axis=1)
    parts = [Part(path, readers[path], box) for path, box in zip(paths, boxes, strict=True)]
    shapes = [(ceil_div(shape[0], factor), ceil_div(shape[1], factor)) for factor in _reductions(parts)]
    header = replace(
        finest,
        levels=pyramid(shapes, [(MAX_TILE, MAX_TILE)] * len(shapes)),
        geo=geo,
        nodata=finest.nodata if len({str(header.nodata) for header in headers}) == 1 else None,
        details={"files": str(len(parts))},
        striped=any(part.reader.header.striped for part in parts),
    )
    if geo is not None:
        from gigactf.sources.ground import ground_pixel_size

        header.pixel_size = ground_pixel_size(geo, shape)
    check_size(shape, len(header.roles), header.dtype)

    if not mosaic and elsewhere.any():
        odd = paths[1 + int((np.abs(boxes[1:] - boxes[0]) >= 0.5).any(axis=1).argmax())]
        raise _misfit(odd, paths[0], "covers another area than", "to lay files side by side, add --mosaic")
    if not mosaic or (len(parts) > 1 and not elsewhere.any() and all(len(each.roles) == 1 for each in headers)):
        return Stack(parts, _as_stack(header, parts), folder)
    for part in parts:
        if _samples(part.header) != _samples(headers[0]):
            raise _misfit(part.path, paths[0], "differs in bands, type, palette or scale from", "move it elsewhere")
    return Mosaic(parts, replace(header, format="mosaic", masked="gaps between the files"), folder, boxes)


def _as_stack(header: Header, parts: list[Part]) -> Header:
    roles: list[str] = []
    scales: list[float] = []
    offsets: list[float] = []
    for part in parts:
        count, stem = len(part.header.roles), stem_of(part.path)
        roles += [stem] if count == 1 else [f"{stem} {role}" for role in part.header.roles]
        scale, offset = part.header.scaling or ([1] * count, [0] * count)
        scales += scale
        offsets += offset
    return replace(
        header,
        format="one file per band",
        dtype=np.result_type(*(part.header.dtype for part in parts)),
        roles=tuple(roles),
        palette=None,
        scaling=(scales, offsets) if any(part.header.scaling for part in parts) else None,
    )


def _samples(header: Header) -> tuple[object, ...]:
    return len(header.roles), header.dtype, header.scaling, None if header.palette is None else header.palette.tobytes()


def _reductions(parts: list[Part]) -> list[int]:
    """The factors at which every file has an overview."""
    most = max(parts, key=lambda part: len(part.factors))
    factors = sorted({round(factor) for factor in most.factors} - {0, 1})
    shared = [f for f in factors if all(any(abs(own / f - 1) < 0.1 for own in part.factors) for part in parts)]
    return [1, *shared]


def _place(paths: list[str], headers: list[Header]) -> tuple[Header, Georeference | None, np.ndarray]:
    """The finest file, whose grid the whole takes; the whole's georeference; and each file's box in that grid."""
    shapes = [header.levels[0].shape for header in headers]
    transforms = [header.geo and header.geo.transform for header in headers]
    if not any(transforms) and len(set(shapes)) == 1 and all(len(header.roles) == 1 for header in headers):
        return headers[0], headers[0].geo, np.array([(0, 0, *shape) for shape in shapes], float)
    for path, transform in zip(paths, transforms, strict=True):
        if not transform:
            raise ImageError(
                f"{storage.public(path)}: it has no map position, which each file of a mosaic needs; "
                "without one, files must be single bands of one size"
            )

    from gigactf.sources.ground import same_crs

    matrices = np.array([(*transform, 0, 0, 1) for transform in transforms if transform]).reshape(-1, 3, 3)
    sizes = np.abs(np.linalg.det(matrices))
    finest = int(np.argmax(sizes < sizes.min() * (1 + 1e-6)))
    systems = [header.geo.crs if header.geo else None for header in headers]
    boxes = []
    for path, crs, (height, width), matrix in zip(paths, systems, shapes, matrices, strict=True):
        if not same_crs(crs, systems[finest]):
            raise _misfit(path, paths[finest], "has another CRS than", "reproject it, with gdalwarp for example")
        (across, shear_x, left), (shear_y, down, top), _ = np.linalg.solve(matrices[finest], matrix)
        if min(across, down) <= 0 or math.hypot(shear_x * height, shear_y * width) > 0.5:
            raise _misfit(path, paths[finest], "is turned or flipped against", "resample it, with gdalwarp for example")
        boxes.append(np.round((top, left, top + down * height, left + across * width), 3))
    top, left = np.rint(np.min(boxes, axis=0)[:2])
    transform = matrices[finest] @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    geo = Georeference(systems[finest], tuple(transform[:2].ravel().tolist()))
    return headers[finest], geo, np.subtract(boxes, (top, left, top, left))


def _misfit(path: str, other: str, how: str, advice: str) -> ImageError:
    return ImageError(f"{storage.public(path)}: it {how} {storage.name_of(other)}; {advice}")

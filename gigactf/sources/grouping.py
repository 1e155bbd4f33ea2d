"""Whether several files are the bands of a scene, the tiles of a mosaic, or both."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

import numpy as np

from gigactf import storage
from gigactf.errors import ImageError
from gigactf.sources.bands import name_key, telling_names
from gigactf.sources.collar import without_collar
from gigactf.sources.mosaic import side_by_side
from gigactf.sources.paths import natural_order, stem_of
from gigactf.sources.placed import areas, misfit, place, shared_areas
from gigactf.sources.reader import Reader
from gigactf.sources.stack import stack

SLACK = 2  # of the coarsest pixels, by which the edges of a scene's bands may differ
MOST = 0.9  # of an area
BY_HAND = "join them with gdalbuildvrt, with -separate if they are bands"


def combine(readers: dict[str, Reader], mosaic: bool, collars: bool) -> Reader:
    """Without `mosaic` the files are bands. With it, single bands of one footprint are."""
    if not readers:
        raise ValueError("it holds no images")
    if mosaic and (len(readers) == 1 or any(len(reader.header.roles) > 1 for reader in readers.values())):
        return side_by_side(readers, collars)
    paths, boxes = list(readers), place(readers)[3]
    coarsest = ((boxes[:, 2:] - boxes[:, :2]) / [each.header.levels[0].shape for each in readers.values()]).max()
    footprints = _footprints(boxes, SLACK * coarsest)
    if mosaic and len(footprints) == len(paths):
        _refuse_a_pile(paths, boxes)
        return side_by_side(readers, collars)

    scenes, wider = _scenes(footprints, boxes)
    if not mosaic and len(scenes) > 1:
        advice = "to lay files side by side, add --mosaic; to cut one to the other, give it with --stack"
        raise misfit(paths[scenes[1][0]], paths[scenes[0][0]], "covers another area than", advice)
    if mosaic and (lone := next((scene for scene in scenes if len(scene) == 1), None)):
        how = "is alone in its area, unlike the bands beside"
        raise misfit(
            paths[lone[0]], paths[max(footprints, key=len)[0]], how, "add its other bands, or move it elsewhere"
        )
    if len(scenes) > 1:
        return _tiles_of_bands(
            readers, [[paths[n] for n in scene] for scene in scenes], [paths[n] for n in wider], collars
        )
    names = _band_names(readers, [paths[n] for n in scenes[0]])
    scene = stack(readers, [names.get(path) or stem_of(path) for path in paths], scenes[0])
    return without_collar(scene) if collars else scene


def _footprints(boxes: np.ndarray, slack: float) -> list[list[int]]:
    """The files in groups that cover about the same ground."""
    groups, free, sizes = [], np.ones(len(boxes), bool), areas(boxes)
    for index, box in enumerate(boxes):
        if free[index]:
            is_near = (np.abs(boxes - box) <= slack).all(axis=1)
            alike = free & is_near & (shared_areas(box, boxes) > np.maximum(sizes, sizes[index]) / 2)
            groups.append(np.flatnonzero(alike).tolist())
            free &= ~alike
    return groups


def _refuse_a_pile(paths: list[str], boxes: np.ndarray) -> None:
    common = np.concatenate([boxes[:, :2].max(axis=0), boxes[:, 2:].min(axis=0)])
    if shared_areas(common, boxes).max() >= MOST * areas(boxes).min():
        how = "may be another band or another tile, since it covers much of the area of"
        raise misfit(paths[1], paths[0], how, BY_HAND)


def _scenes(footprints: list[list[int]], boxes: np.ndarray) -> tuple[list[list[int]], list[int]]:
    """The footprints that are scenes, and the files that span them all, such as a DEM."""
    extents = boxes[[files[0] for files in footprints]]
    sizes = areas(extents)
    covers = np.array([(shared_areas(box, extents) >= MOST * sizes) & (sizes < areas(box)) for box in extents])
    innermost = ~covers.any(axis=1)
    spans = [row[innermost].all() for row in covers]
    scenes = [files for files, is_wider in zip(footprints, spans, strict=True) if not is_wider]
    return scenes, sorted(n for files, is_wider in zip(footprints, spans, strict=True) if is_wider for n in files)


def _tiles_of_bands(readers: dict[str, Reader], scenes: list[list[str]], wider: list[str], collars: bool) -> Reader:
    tiles: dict[str, Reader] = {}
    first = _band_names(readers, scenes[0])
    for files in scenes:
        names = _band_names(readers, files)
        if sorted(map(name_key, names.values())) != sorted(map(name_key, first.values())):
            raise ImageError(
                f"{storage.public(files[0])}: its area has the bands {', '.join(names.values())}, and that of "
                f"{storage.name_of(scenes[0][0])} has {', '.join(first.values())}; give each area the same bands"
            )
        order = sorted(files, key=lambda path: natural_order(name_key(names[path])))
        stated = [*(names[path] for path in order), *map(stem_of, wider)]
        tile = tiles[files[0]] = stack({path: readers[path] for path in order + wider}, stated, range(len(files)))
        tile.header.roles = tuple(stated)
    mosaic = side_by_side(tiles, collars)
    mosaic.header.details["files"] = str(len(readers))
    mosaic.header.rules |= {"tiles of bands"}
    return mosaic


def _band_names(readers: dict[str, Reader], paths: Sequence[str]) -> dict[str, str]:
    """What the files call their bands, or else the words in which their names differ: "B02" for east_B02.tif."""
    stated = telling_names([" ".join(readers[path].header.names) for path in paths])
    if len(set(stated)) == len(paths):
        return dict(zip(paths, stated, strict=True))
    words = [re.split(r"[_\-. ]+|(?<=[a-z\d])(?=B\d)", stem_of(path)) for path in paths]
    start = len(os.path.commonprefix(words))  # noqa: RUF071 - words, not paths
    end = len(os.path.commonprefix([each[start:][::-1] for each in words]))  # noqa: RUF071
    differing = ["_".join(each[start : len(each) - end]) for each in words]
    return {path: name or stem_of(path) for path, name in zip(paths, differing, strict=True)}

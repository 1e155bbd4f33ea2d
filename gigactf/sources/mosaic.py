"""Files that lie side by side, as one image."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gigactf import storage
from gigactf.grid import Window, ceil_div
from gigactf.sources.bands import name_key, telling_names, valid_bands
from gigactf.sources.base import Pixels, for_each_band
from gigactf.sources.collar import NOTE
from gigactf.sources.placed import Combined, Part, areas, misfit, place, shared_areas, whole_header
from gigactf.sources.reader import MAX_TILE, Header, Reader, both_valid, in_all_bands, some, validity

PROBED_FILES = 16  # for a collar on opening; the others are looked at when they are first read


class Mosaic(Combined):
    """Where files overlap, the last one that has data there is used, as in a VRT."""

    def __init__(self, parts: list[Part], header: Header, orders: list[list[int] | None]) -> None:
        super().__init__(parts, header)
        self._boxes, self._orders = np.array([part.box for part in parts]), orders

    def read(self, level: int, window: Window) -> Pixels:
        extent = np.multiply(window, self.header.levels[level].scale * 2)
        return self._paint(np.flatnonzero(shared_areas(extent, self._boxes)), level, window)

    def _paint(self, indices: Iterable[int], level: int, window: Window) -> Pixels:
        scale, roles = self.header.levels[level].scale, self.header.roles
        data, valid = np.zeros((*window.shape, len(roles)), self.header.dtype), np.zeros(window.shape, bool)
        partial = None  # the valid bands of the last file that has some, for pixels that no file has whole
        for index in indices:
            part, order = self._parts[index], self._orders[index]
            area, (own, own_valid) = part.read(scale, window)
            if not area.area:
                continue
            own_valid, place = both_valid(own_valid, valid_bands(own, part.header.nodata)), area.within(window)
            if order is not None:
                own = own[..., order]
                own_valid = None if own_valid is None else for_each_band(own_valid, own.shape)[..., order]
            paint = in_all_bands(own_valid)
            if "alpha" in roles:  # whether it is a mask is settled later, for the whole
                paint = both_valid(paint, validity((own[..., roles.index("alpha")] > 0) | ~valid[place]))
            if paint is None:
                data[place], valid[place] = own, True
                continue
            free = ~valid[place]
            if partial is not None:
                free &= ~partial[place].any(axis=2)
            if own_valid is not None and own_valid.ndim == 3:
                has_gaps = own_valid.any(axis=2) & ~paint & ~valid[place]
                if has_gaps.any():
                    partial = np.zeros(data.shape, bool) if partial is None else partial
                    partial[place][has_gaps] = own_valid[has_gaps]
                    free |= has_gaps
            np.copyto(data[place], own, where=(paint | free)[..., None])
            valid[place] |= paint
        return Pixels(data, validity(valid if partial is None else partial | valid[..., None]))

    def refuse_hidden(self) -> None:
        """A file that later ones hide wholly is another date, band or product, and no part of this mosaic."""
        for index, box in enumerate(self._boxes):
            shared = shared_areas(box, self._boxes[index + 1 :])
            later = (index + 1 + np.flatnonzero(shared)).tolist()
            if shared.sum() > 0.99 * areas(box) and self._is_hidden(index, later):
                cover = self._parts[index + 1 + shared.argmax()].path
                advice = "move one of them elsewhere, or join them as bands with gdalbuildvrt -separate"
                raise misfit(self._parts[index].path, cover, "is wholly hidden by files such as", advice)

    def _is_hidden(self, index: int, later: list[int]) -> bool:
        """Whether it has data, none of which shows. It ends at the first pixel that shows."""
        level = len(self.header.levels) - 1
        shape, scale, _ = self.header.levels[level]
        box = np.ceil(self._boxes[index] / (scale * 2) - 0.5).astype(int).tolist()
        is_hidden = False
        for window in Window(*box).clip(Window.of(shape)).split(MAX_TILE, MAX_TILE):
            has_data, is_covered = (self._has_data(self._paint(files, level, window)) for files in ([index], later))
            if (has_data & ~is_covered).any():
                return False
            is_hidden = is_hidden or bool(has_data.any())
        return is_hidden

    def _has_data(self, pixels: Pixels) -> np.ndarray:
        valid = np.asarray(for_each_band(pixels.valid, pixels.data.shape).all(axis=2))
        roles = self.header.roles
        return valid & (pixels.data[..., roles.index("alpha")] > 0) if "alpha" in roles else valid


def side_by_side(readers: dict[str, Reader], collars: bool) -> Reader:
    finest, geo, shape, boxes = place(readers)
    parts = [Part(path, reader, box, collars) for (path, reader), box in zip(readers.items(), boxes, strict=True)]
    for part in parts:
        if _samples(part.header) != _samples(parts[0].header):
            raise misfit(part.path, parts[0].path, "differs in bands, type, palette or scale from", "move it elsewhere")
    header = replace(whole_header(parts, finest, geo, shape), format="mosaic", masked="gaps between the files")
    model = next((part for part in parts if telling_names(part.header.names)), None)
    orders = [None if model is None else _order(part, model) for part in parts]
    if model is not None:
        header.roles, header.names = model.header.roles, model.header.names
        if odd := [
            storage.name_of(part.path) for part in parts if _keys(part) and not set(_keys(part)) & set(_keys(model))
        ]:
            header.notes += (f"{some(odd)}: its bands have other names than the first file's, and go by position",)
    if any(orders):
        header.rules |= {"bands by name"}
    probed = parts[:: ceil_div(len(parts), PROBED_FILES)]
    if collared := next((part for part in probed if "collar" in part.reader.header.rules), None):
        header = header.marking("an all-zero border")
        header.notes += (f"{storage.name_of(collared.path)}, and any file like it: {NOTE}",)
        header.rules |= {"collar"}
    mosaic = Mosaic(parts, header, orders)
    mosaic.refuse_hidden()
    return mosaic


def _samples(header: Header) -> tuple[object, ...]:
    return len(header.roles), header.dtype, header.scaling, None if header.palette is None else header.palette.tobytes()


def _keys(part: Part) -> list[str]:
    return [name_key(name) for name in telling_names(part.header.names)]


def _order(part: Part, model: Part) -> list[int] | None:
    """Where a file keeps each of another's named bands; None if in the same places, or if names do not tell."""
    own, wanted = _keys(part), _keys(model)
    if own == wanted or not set(own) & set(wanted):
        return None
    if set(own) != set(wanted) or len(set(own)) < len(own):
        raise misfit(
            part.path, model.path, f"has the bands {', '.join(part.header.names)}, unlike", "move it elsewhere"
        )
    return [own.index(key) for key in wanted]

"""From stored samples to data and validity: the choice of bands, alpha, no-data, palette, scale and offset."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gigactf.errors import ImageError
from gigactf.grid import Window
from gigactf.sources.base import Pixels, for_each_band
from gigactf.sources.reader import RGB, Reader, both_valid, in_all_bands, validity

SAMPLE_SIDE = 128
# In quarters of the image, from the centre outwards, since mosaics are empty at their edges.
SAMPLE_PLACES = sorted(np.ndindex(5, 5), key=lambda place: abs(place[0] - 2) + abs(place[1] - 2))
EXTREME = 1e15  # no measurement is so large, or so much smaller than 1


class Bands:
    """Call it on a reader's pixels."""

    def __init__(self, name: str, reader: Reader, chosen: Sequence[int] | None, palette: bool) -> None:
        header = reader.header
        self.dtype = np.dtype(np.uint8) if header.dtype.kind == "b" else header.dtype
        self.dtype = np.dtype(np.float32) if self.dtype == np.float16 else self.dtype
        self._palette = header.palette if palette else None
        self._nodata = header.nodata if _can_hold(header.dtype, header.nodata) else None
        self._clear = None if self._palette is None or self._palette[:, 3].all() else self._palette[:, 3] == 0

        roles = list(header.roles)
        self._alpha = roles.index("alpha") if "alpha" in roles and len(roles) > 1 else None
        if self._alpha is not None and (
            (chosen is not None and self._palette is None and self._alpha + 1 in chosen)
            or (header.doubt_alpha and not holds_a_mask(reader, self._alpha))
        ):
            roles[self._alpha] = f"band {self._alpha + 1}"
            self._alpha = None
        if self._palette is not None:
            roles, self.dtype = list(RGB), np.dtype(np.uint8)

        if chosen is not None and not (chosen and all(1 <= number <= len(roles) for number in chosen)):
            raise ImageError(f"{name}: it has bands 1 to {len(roles)}, so bands {list(chosen)} cannot be read")
        data = [n - 1 for n in chosen] if chosen else [n for n in range(len(roles)) if roles[n] != "alpha"] or [0]
        self.roles, self.stored_roles = tuple(roles[index] for index in data), tuple(roles)
        self.stored_names = telling_names(header.names, self._alpha) if self._palette is None else ()
        self.names = tuple(self.stored_names[index] for index in data) if self.stored_names else ()
        self._data = None if data == list(range(len(roles))) else data
        gap_values = [header.gap_values[band] for band in data] if header.gap_values and self._palette is None else []
        has_any = any(value is not None for value in gap_values) and header.dtype.itemsize > 1
        self._gap_values = np.array(gap_values, float) if has_any else None  # NaN where a band has none
        self._essential = [n for n, band in enumerate(data) if band not in header.auxiliary] or list(range(len(data)))
        if self._palette is not None:
            self._colours = np.ascontiguousarray(self._palette[:, data])
            self._data = None if len(header.roles) == 1 else [0]

        self._scaling = None
        if header.scaling is not None and palette and self._palette is None:
            self.dtype = np.result_type(self.dtype, np.float32)
            self._scaling = np.array(header.scaling, self.dtype)[:, data]

        reasons = {
            header.masked: header.masked is not None,
            "alpha": self._alpha is not None or self._clear is not None,
            f"the value {self._nodata or 0:.7g}": self._nodata is not None,
            "NaN": header.dtype.kind == "f",
        }
        self.nodata = ", ".join(str(reason) for reason, applies in reasons.items() if applies) or None

    def __call__(self, pixels: Pixels) -> Pixels:
        data, valid = self._choose(pixels.data, in_all_bands(pixels.valid))
        if self._nodata is not None or data.dtype.kind == "f":
            valid = both_valid(valid, has_value(data, self._nodata))
        return self._convert(data, valid)

    def with_gaps(self, pixels: Pixels) -> Pixels:
        """The same, but a pixel that lacks only some bands is valid, and has NaN in those."""
        if self._palette is not None:
            return self(pixels)
        data, present = self._choose(*pixels)
        # In 8 bits, 0 or 255 in some bands is a pure colour. Deeper data has values to spare for no-data.
        present = both_valid(present, (valid_bands if data.itemsize == 1 else _holds_values)(data, self._nodata))
        if self._gap_values is not None:
            present = both_valid(present, validity(data != self._gap_values))
        data = self._convert(data, None).data
        if present is None or present.ndim == 2:
            return Pixels(data, present)
        valid = np.asarray(present[..., self._essential].any(axis=2))
        gaps = ~present & valid[..., None]
        return Pixels(np.where(gaps, np.float32(np.nan), data) if gaps.any() else data, validity(valid))

    def _choose(self, data: np.ndarray, valid: np.ndarray | None) -> Pixels:
        if self._alpha is not None:
            valid = both_valid(valid, validity(data[..., self._alpha] > 0))
        if self._data is None:
            return Pixels(data, valid)
        if valid is not None and valid.ndim == 3:
            valid = valid.take(self._data, axis=2)
        return Pixels(data.take(self._data, axis=2), valid)

    def _convert(self, data: np.ndarray, valid: np.ndarray | None) -> Pixels:
        if self._palette is not None:
            if self._clear is not None:
                valid = both_valid(valid, validity(~self._clear.take(data[..., 0], mode="clip")))
            data = self._colours.take(data[..., 0], axis=0, mode="clip")
        if self._scaling is not None:
            with np.errstate(all="ignore"):  # a no-data value may overflow
                data = data * self._scaling[0] + self._scaling[1]
        return Pixels(data.astype(self.dtype, copy=False), valid)


def as_integers(pixels: Pixels, dtype: np.dtype) -> Pixels:
    """Floats as the integers that they are a copy of. A tile with gaps stays float."""
    data = pixels.data if pixels.valid is None else np.where(pixels.valid[..., None], pixels.data, 0)
    with np.errstate(invalid="ignore"):
        whole = data.astype(dtype)
    differs = whole != data
    if len(strays := data[differs][np.isfinite(data[differs])]):
        raise ValueError(
            f"it holds {strays[0]:.6g}, so it is no copy of the model's {dtype} bands; "
            "give it unscaled, or train on images like this one"
        )
    return Pixels(data if differs.any() else whole, pixels.valid)


def telling_names(names: Sequence[str], alpha: int | None = None) -> tuple[str, ...]:
    """The names, unless a data band lacks one or they only count the bands, as "Band 1" and "Band 2" do."""
    keys = [name_key(name) for band, name in enumerate(names) if band != alpha]
    counts = [re.sub(r"^(band|layer|channel|ch|c)(?=\d)", "", key) for key in keys]
    only_count = any(counts == [str(n) for n in range(first, first + len(keys))] for first in (0, 1))
    return tuple(names) if all(keys) and not only_count else ()


def counted(names: Sequence[str]) -> tuple[str, ...]:
    """A name that comes again, as on each further date, becomes "B02 (2)" and so on."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(unique)


def without_count(name: str) -> str:
    return re.sub(r" \(\d+\)$", "", name)


def name_key(name: str) -> str:
    """The same for "B02", "b2" and "B_2", and for "Red" and "R"."""
    name = re.sub(r"^channel:\d+:", "channel", name.casefold())  # OME's ids also count the images
    key = re.sub(r"[\s_-]+", "", re.sub(r"(?<![\d.])0+(?=\d)", "", name))
    return key[0] if key in RGB else key


def has_value(data: np.ndarray, nodata: float | None) -> np.ndarray | None:
    """Where pixels are neither NaN nor the no-data value; None if that is everywhere."""
    valid = _unlike(data, nodata) if nodata is not None and _can_hold(data.dtype, nodata) else None
    if data.dtype.kind == "f" and not (finite := np.isfinite(data)).all():
        valid = both_valid(valid, np.asarray(finite.all(axis=2)))
    return valid


def valid_bands(data: np.ndarray, nodata: float | None) -> np.ndarray | None:
    """`has_value` for each band: of a pixel that it refuses, the bands that do hold a value stay valid."""
    if (valid := has_value(data, nodata)) is None:
        return None
    return valid[..., None] | for_each_band(_holds_values(data, nodata), data.shape)


def _holds_values(data: np.ndarray, nodata: float | None) -> np.ndarray | None:
    """Which samples are neither NaN nor the no-data value."""
    valid = validity(_differs(data, nodata)) if nodata is not None and _can_hold(data.dtype, nodata) else None
    return both_valid(valid, validity(np.isfinite(data))) if data.dtype.kind == "f" else valid


def is_extreme(value: float) -> bool:
    return abs(value) > EXTREME or 0 < abs(value) < 1 / EXTREME


def _can_hold(dtype: np.dtype, value: float | None) -> bool:
    if value is None or not np.isfinite(value):
        return False
    if dtype.kind == "f":
        return True
    return dtype.kind != "b" and value == int(value) and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def _differs(data: np.ndarray, nodata: float) -> np.ndarray:
    if data.dtype.kind == "f" and is_extreme(nodata):
        # A type's limit is often printed short, as -3.40282e+38 or -3.4e38, which no pixel then equals.
        largest = float(np.finfo(data.dtype).max)
        value = min(max(nodata, -largest), largest)
        low, high = np.clip(sorted((value * 0.999, value * 1.001)), -largest, largest).astype(data.dtype)
        return (data < low) | (data > high)
    with np.errstate(over="ignore"):  # 16-bit floats
        return data != data.dtype.type(nodata)


def _unlike(data: np.ndarray, nodata: float) -> np.ndarray | None:
    """0 or 255 in one band is just a pure colour, so all must hold it; -9999 in one band spoils the pixel."""
    differs = _differs(data, nodata)
    if differs.all():
        return None
    join = np.logical_and if nodata < 0 or (data.dtype.kind == "f" and nodata != 0) else np.logical_or
    valid = differs[..., 0].copy()
    for band in range(1, data.shape[2]):  # several times faster than reducing a short last axis
        join(valid, differs[..., band], out=valid)
    return validity(valid)


def holds_a_mask(reader: Reader, band: int) -> bool:
    """A mask is mostly one value wherever it is not zero; near-infrared is not."""
    level = len(reader.header.levels) - 1
    whole = Window.of(reader.header.levels[level].shape)
    seen = np.empty(0)
    spare = np.maximum(np.subtract(whole.shape, SAMPLE_SIDE), 0)
    for place in SAMPLE_PLACES:
        y, x = (spare * place // 4).tolist()
        values = reader.read(level, Window(y, x, y + SAMPLE_SIDE, x + SAMPLE_SIDE).clip(whole)).data[..., band]
        seen = np.append(seen, values[values > 0])
        if len(seen) >= 3 * SAMPLE_SIDE**2:
            break
    return not len(seen) or bool(np.unique(seen, return_counts=True)[1].max() > len(seen) / 2)

"""Open images with their labels."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from gigactf import sources
from gigactf.annotations.base import Dataset, Example
from gigactf.annotations.found import Found
from gigactf.annotations.legend import make_legend
from gigactf.annotations.masks import fit_mask, read_mask
from gigactf.annotations.names import Names, read_names
from gigactf.annotations.pairs import as_path, find_pairs
from gigactf.classes import Colour, LabelClass
from gigactf.errors import ImageError, LabelError
from gigactf.grid import Window
from gigactf.sources.base import Source
from gigactf.storage import PathLike


def open_dataset(
    images: Any,
    labels: Any = None,
    *,
    classes: PathLike | Mapping[Any, str] | None = None,
    class_field: str | None = None,
    known: Sequence[LabelClass] | None = None,
    mosaic: bool = False,
    bands: Any = None,
    pixel_size: Any = None,
) -> Dataset:
    """Pair images with their labels, and number the classes of them all.

    `images` and `labels` are one file, array or Source each; one folder each, paired by stem; lists of these;
    many images with one georeferenced vector file; or a CSV of pairs alone. `classes` names ids or mask colours,
    and `class_field` is the attribute of a vector file that holds the class. With `known`, a model's classes,
    the dataset has exactly those. `mosaic`, `bands` and `pixel_size` are passed to `open_image` for the images.
    """
    names = read_names(classes)
    notes: list[str] = []
    pairs = find_pairs(images, labels, mosaic, notes)
    opened = [sources.open_image(pair.image, mosaic=mosaic, bands=bands, pixel_size=pixel_size) for pair in pairs]
    found = [(image, _read_mask(pair.labels, image, names)) for pair, image in zip(pairs, opened, strict=True)]
    legend = make_legend([file for _, file in found], names, known)
    examples = [Example(image, file.bind(p)) for (image, file), p in zip(found, legend.positions, strict=True)]
    notes += [note for _, file in found for note in file.notes]
    return Dataset(examples, legend.classes, list(dict.fromkeys(notes + legend.notes)))


def _read_mask(labels: Any, image: Source, names: Names) -> Found:
    try:
        source = sources.open_image(labels, palette=False)
        mask = fit_mask(source, image)
        coloured = sources.open_image(labels) if as_path(labels) and len(source.info.bands) == 1 else source
        has_palette = len(coloured.info.bands) > len(source.info.bands)
        return read_mask(mask, image.shape, names, partial(_colour_at, coloured) if has_palette else None)
    except ImageError as error:
        raise LabelError(str(error)) from None


def _colour_at(source: Source, pixel: Window) -> Colour:
    red, green, blue = source.read(0, pixel).data[0, 0, :3].tolist()
    return red, green, blue

"""Open images with their labels."""

from collections.abc import Mapping, Sequence
from typing import Any

from gigactf import sources
from gigactf.annotations.base import Dataset, Example
from gigactf.annotations.endings import is_frame, is_vector
from gigactf.annotations.legend import make_legend
from gigactf.annotations.mask_files import open_mask
from gigactf.annotations.names import Names, read_names
from gigactf.annotations.notes import Notes
from gigactf.annotations.pairs import as_path, find_pairs
from gigactf.annotations.raw import RawLabels
from gigactf.annotations.text import listing
from gigactf.classes import LabelClass
from gigactf.sources.base import Source
from gigactf.storage import PathLike


def open_dataset(
    images: Any,
    labels: Any = None,
    *,
    classes: PathLike | Mapping[Any, str | None] | None = None,
    class_field: str | None = None,
    known: Sequence[LabelClass] | None = None,
    earlier: Sequence[LabelClass] | None = None,
    mosaic: bool = False,
    bands: Any = None,
    pixel_size: Any = None,
    **options: Any,
) -> Dataset:
    """Pair images with their labels, and number the classes of them all.

    `images` and `labels` are one file, array or Source each; one folder each, paired by stem; lists of these;
    many images with one georeferenced vector file or GeoDataFrame; or a CSV of pairs alone.
    `classes` names ids or mask colours,
    with None for those that are unlabelled, and `class_field` is the attribute of a vector file that holds the class.
    With `known`, a model's classes, the dataset has exactly those. With `earlier`, the classes of a model that is
    trained again, those that remain keep their ids and colours, and new ones get unused ones. `mosaic`, `bands`,
    `pixel_size` and any other `options` are passed to `open_image` for the images.
    """
    names, notes = read_names(classes), Notes()
    options |= {"mosaic": mosaic, "bands": bands, "pixel_size": pixel_size}
    labelled: list[tuple[Source, RawLabels]] = []
    for pair in find_pairs(images, labels, mosaic, notes):
        opened = [sources.open_image(image, **options) for image in pair.images]
        for image in opened:
            notes.of_image(image)
        files = _read_labels(pair.labels, opened, names, class_field, notes)
        labelled += [(image, file) for image, file in zip(opened, files, strict=True) if file]
        if bare := [image.name for image, file in zip(opened, files, strict=True) if not file]:
            notes.add(f"No shape lies on {listing(bare, 3)}; left out.")
    if class_field and all(file.is_mask for _, file in labelled):
        notes.add("The labels are masks, which have no attributes, so --class-field is not used.")
    legend = make_legend([file for _, file in labelled], names, known, earlier or (), notes)
    examples = [Example(image, file.bind(p)) for (image, file), p in zip(labelled, legend.positions, strict=True)]
    return Dataset(examples, legend.classes, notes.lines())


def _read_labels(
    labels: Any, images: list[Source], names: Names, class_field: str | None, notes: Notes
) -> list[RawLabels | None]:
    if is_frame(labels) or is_vector(as_path(labels) or ""):
        from gigactf.annotations.vectors import read_shapes  # shapely, pyproj and rasterio are slow to import

        return read_shapes(labels, images, class_field, notes)
    return [open_mask(labels, image, names, notes) for image in images]

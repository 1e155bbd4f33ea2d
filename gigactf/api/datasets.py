"""Open images with their labels, with arguments as users write them."""

from collections.abc import Mapping
from typing import Any

from gigactf.annotations import Dataset, open_dataset
from gigactf.annotations.notes import Notes
from gigactf.annotations.pairs import find_pairs
from gigactf.sources.several import open_member
from gigactf.storage import PathLike

Classes = PathLike | Mapping[Any, str | None] | None


def open_labelled(images: Any, labels: Any, options: dict[str, Any], *, may_override: bool, **naming: Any) -> Dataset:
    """As `open_dataset`, with `options` from `reading`; but a pixel size only fills in those that are missing.

    That of a lone image is overridden, if `may_override`.
    """
    if (size := options.get("pixel_size")) is None:
        return open_dataset(images, labels, **naming, **options)
    as_stated: dict[str, Any] = options | {"pixel_size": None}
    paired = [image for pair in find_pairs(images, labels, options["mosaic"], Notes()) for image in pair.images]
    overrides = may_override and len(paired) == 1
    # Where it can, the size goes in before the labels are read: some formats place their shapes by it.
    if overrides or all(open_member(image, **as_stated).info.pixel_size is None for image in paired):
        return open_dataset(images, labels, **naming, **options)
    dataset = open_dataset(images, labels, **naming, **as_stated)
    return dataset._replace(examples=[each._replace(image=open_member(each.image, size)) for each in dataset.examples])

"""Bring labelled images to the same bands."""

from gigactf.annotations.base import Dataset
from gigactf.annotations.notes import Notes
from gigactf.features.input_spec import InputSpec


def match_dataset(dataset: Dataset, spec: InputSpec, owner: str = "the model") -> Dataset:
    """Its images with the bands of `spec`, and with notes on what their reading leaves out or assumes."""
    examples, notes = [], Notes()
    for example in dataset.examples:
        image = spec.match(example.image, owner)
        for remark in spec.notes_on(image):
            notes.about(image.name, remark)
        if image is not example.image:
            notes.about(image.name, f"bands {','.join(map(str, image.info.chosen_bands or ()))} match those of {owner}")
        examples.append(example._replace(image=image))
    return Dataset(examples, dataset.classes, list(dict.fromkeys([*dataset.notes, *notes.lines()])))

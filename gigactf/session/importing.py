"""Copy the shapes of label files into a project. The files themselves are only read."""

from __future__ import annotations

import os

import shapely

from gigactf import storage
from gigactf.annotations.endings import is_vector
from gigactf.annotations.notes import Notes
from gigactf.annotations.pairs import find_pairs
from gigactf.annotations.shape_files import read_drawing
from gigactf.annotations.text import refusal
from gigactf.annotations.vectors import place_on_all
from gigactf.archive import digest
from gigactf.errors import LabelError
from gigactf.session.marks import classified
from gigactf.session.project import Project
from gigactf.sources.paths import is_plain_folder


def import_labels(project: Project, labels: storage.PathLike, class_field: str | None) -> list[str]:
    """Returns what was left out or guessed. A shape comes in once, so the same command can open the project again."""
    notes = Notes()
    for path, stems in _pair(project, storage.locate(labels), notes):
        if storage.exists(path) and not is_vector(path):
            raise refusal(path, "is not a file of shapes, and a mask cannot be drawn on; give it to 'gigactf train'")
        if os.path.realpath(path) in (os.path.realpath(file.path) for file in project.files.values()):
            raise refusal(path, "is the project's own file, which is read anyway; leave it out of --labels")
        drawing, classes = classified(read_drawing(path), class_field)
        placements = place_on_all(drawing, [project.images[stem] for stem in stems], notes)
        for stem, placed in zip(stems, placements, strict=True):
            with project.folder.editing():
                imported = set(project.settings()["imported"])
                found = {
                    digest(stem, classes[index].name, shapely.to_wkt(shape, 2))[:16]: (shape, classes[index])
                    for index, shape in zip(placed.indices, placed.shapes, strict=True)
                }
                if new := [entry for key, entry in found.items() if key not in imported]:
                    project.files[stem].add(*zip(*new, strict=True))
                    project.change_settings(imported=sorted(imported | found.keys()))
    return notes.lines()


def _pair(project: Project, path: str, notes: Notes) -> list[tuple[str, list[str]]]:
    """Each file with its images. Unlike in training, a folder need not hold labels for every image."""
    if not is_plain_folder(path):
        return [(path, list(project.images))]
    pairs = []
    for stem, image in project.images.items():
        try:
            pairs += [(pair.labels, [stem]) for pair in find_pairs(image.name, path, True, notes)]
        except LabelError as error:
            notes.add(f"{str(error).partition(';')[0]}; nothing is brought in for it.")
    if not pairs:
        raise refusal(path, "holds no labels for these images; give each file the stem of its image")
    return pairs

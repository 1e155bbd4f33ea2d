"""A project: its images, its classes, and the marks on each image."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import shapely

from gigactf import storage
from gigactf.annotations.drawing import check_points, repair
from gigactf.annotations.names import REGION_CLASS, UNLABELLED, colour_name, fold, parse_colour, parse_id, tidy
from gigactf.annotations.text import listing, parse_json, read_limited
from gigactf.classes import MAX_CLASSES, Colour, LabelClass, default_colour
from gigactf.errors import GigactfError, LabelError, StoreError
from gigactf.session.files import NAMES, SETTINGS, ProjectFolder, stamp_of
from gigactf.session.mark_file import SLIVER, MarkFile
from gigactf.session.marks import MarkClass
from gigactf.sources import Source

FORMAT = "gigactf project"
FIRST_CLASSES = "Class 1", "Class 2"
DISTINCT = 60  # a distance between colours, in RGB
MAX_NAME = 100  # characters


class Project:
    """Images go by their stems, and shapes are shapely geometry in image pixels. Safe to share between threads."""

    def __init__(self, path: storage.PathLike, images: Mapping[str, Source]) -> None:
        for stem, image in images.items():
            if stem.casefold() in NAMES:
                raise GigactfError(f"{image.name}: {stem!r} is a name that the project needs; rename the file")
        self.folder, self.images = ProjectFolder(path), dict(images)
        self.files = {stem: MarkFile(self.folder, stem, image) for stem, image in images.items()}
        self.settings()

    def refresh(self) -> None:
        """Take up what other programs have written."""
        for file in self.files.values():
            file.refresh()

    def classes(self) -> list[LabelClass]:
        """Those that were added, then any others that marks have. A new project has two, to be renamed."""
        listed = [MarkClass(name, parse_colour(colour)) for name, colour in self.settings()["classes"].items()]
        listed += dict.fromkeys(mark.label for file in self.files.values() for mark in file.marks if mark.label)
        classes: dict[str, LabelClass] = {}
        for name, colour in listed or [MarkClass(name, None) for name in FIRST_CLASSES]:
            if fold(name) not in classes and len(classes) < MAX_CLASSES:
                colour = colour or _free_colour(list(classes.values()))
                classes[fold(name)] = LabelClass(len(classes) + 1, name, colour)
        return list(classes.values())

    def add_class(self, name: str, colour: Colour | None = None) -> LabelClass:
        """The class of this name, which is made if there is none."""
        with self.folder.editing():
            classes = self.classes()
            if (found := _find(classes, name)) is None:
                if len(classes) == MAX_CLASSES:
                    raise LabelError(f"a project has at most {MAX_CLASSES} classes; remove one first")
                classes.append(found := LabelClass(len(classes) + 1, _checked(name), colour or _free_colour(classes)))
            self._keep_classes(classes)
            return found

    def change_class(self, name: str, new_name: str | None = None, colour: Colour | None = None) -> None:
        """Rename or recolour a class, with its marks on every image."""
        with self.folder.editing():
            self.check_readable()
            classes = self.classes()
            if (old := _find(classes, name)) is None:
                raise LabelError(f"there is no class {name!r:.80}; reload the page")
            new = LabelClass(old.id, old.name if new_name is None else _checked(new_name), colour or old.colour)
            if _find(classes, new.name) not in (None, old):
                raise LabelError(f"there is a class {new.name!r} already; choose another name")
            for file in self.files.values():
                file.reclassify(old.name, MarkClass(new.name, new.colour))
            self._keep_classes([new if c == old else c for c in classes])

    def remove_class(self, name: str) -> None:
        """Only one that has no marks."""
        with self.folder.editing():
            self.refresh()
            for file in self.files.values():
                if any(mark.label and fold(mark.label.name) == fold(name) for mark in file.marks):
                    raise LabelError(f"{file.path}: it has marks of {name!r}; erase them first")
            self._keep_classes([c for c in self.classes() if fold(c.name) != fold(name)])

    def paint(self, stem: str, name: str, shape: Any) -> None:
        """Mark an area as the class `name`, in place of any other, and save it. What is off the image is left out."""
        if (area := self._on_image(stem, shape)) is not None:
            with self.folder.editing():
                label = self.add_class(name)
                self.files[stem].paint(area, MarkClass(label.name, label.colour))

    def erase(self, stem: str, shape: Any) -> None:
        """Take an area out of all marks, and save them."""
        if (area := self._on_image(stem, shape)) is not None:
            self.files[stem].erase(area)

    def undo(self, stem: str) -> None:
        self.file_of(stem).undo()

    def redo(self, stem: str) -> None:
        self.file_of(stem).redo()

    def file_of(self, stem: str) -> MarkFile:
        if stem not in self.files:
            raise GigactfError(f"{self.folder.path}: no image is named {stem!r:.80}; it has {listing(self.files)}")
        return self.files[stem]

    def check_readable(self) -> None:
        self.refresh()
        for file in self.files.values():
            if file.problem:
                raise LabelError(file.problem)

    def settings(self) -> dict[str, Any]:
        """Its classes' colours by name, what was brought in, and what its model was trained on."""
        path, blank = self.folder.inside(SETTINGS), {"format": FORMAT, "classes": {}, "imported": [], "trained": {}}
        found: Any = None
        with suppress(LabelError):
            found = parse_json(path, read_limited(path)) if stamp_of(path) else blank
        fits = isinstance(found, dict) and all(isinstance(found.get(key), type(blank[key])) for key in blank)
        if not (fits and found["format"] == FORMAT and all(isinstance(c, str) for c in found["classes"].values())):
            raise StoreError(f"{path}: gigactf did not write it, or it is damaged; move it, or use another folder")
        return found

    def change_settings(self, **changes: Any) -> None:
        with self.folder.editing():
            before = self.settings()
            if (text := json.dumps(before | changes, indent=1)) != json.dumps(before, indent=1):
                self.folder.write(text.encode(), SETTINGS)

    def _keep_classes(self, classes: Sequence[LabelClass]) -> None:
        self.change_settings(classes={c.name: colour_name(c.colour) for c in classes})

    def _on_image(self, stem: str, shape: Any) -> Any:
        check_points(self.file_of(stem).path, shapely.get_coordinates(shape))
        height, width = self.images[stem].shape
        parts = shapely.get_parts(repair([shape])[0] & shapely.box(0, 0, width, height))
        areas = [part for part in parts if part.area >= SLIVER]
        return shapely.union_all(areas) if areas else None


def _find(classes: Sequence[LabelClass], name: str) -> LabelClass | None:
    return next((c for c in classes if fold(c.name) == fold(name)), None)


def _free_colour(classes: Sequence[LabelClass]) -> Colour:
    """The first of the palette that is easy to tell from those in use; when none is left, the least alike."""

    def distance(colour: Colour) -> float:
        return min([DISTINCT, *(math.dist(colour, c.colour) for c in classes)])

    return max(map(default_colour, range(MAX_CLASSES)), key=distance)


def _checked(name: str) -> str:
    """Training reads a number as an id, and some names as no class."""
    name = tidy(name)
    if not 0 < len(name) <= MAX_NAME or parse_id(name) is not None or fold(name) in (REGION_CLASS, *UNLABELLED):
        raise LabelError(f"{name!r:.80} cannot name a class; give it a word, of up to {MAX_NAME} characters")
    return name

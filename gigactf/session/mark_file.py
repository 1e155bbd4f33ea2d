"""The marks of one image. The file is the truth: an edit starts from what it holds now, and ends by replacing it."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from gigactf.annotations.names import fold
from gigactf.annotations.text import read_limited, refusal
from gigactf.archive import digest
from gigactf.errors import GigactfError, StoreError
from gigactf.session.files import ANNOTATIONS, BACKUPS, ProjectFolder, Stamp, stamp_of
from gigactf.session.marks import Format, Mark, MarkClass, check_room, decode
from gigactf.sources import Source

UNDO_STEPS = 200
SLIVER = 0.01  # square pixels: what rounding leaves where two outlines were meant to be one


class Change(NamedTuple):
    removed: Sequence[Mark]
    added: Sequence[Mark]


class MarkFile:
    def __init__(self, folder: ProjectFolder, stem: str, image: Source) -> None:
        self._folder, self._stem, self._image = folder, stem, image
        self.path = folder.inside(ANNOTATIONS, f"{stem}.geojson")
        self.marks: tuple[Mark, ...] = ()  # those that are labels
        self.version = digest()[:12]
        self.problem: str | None = None  # why the file cannot be read, which bars writing to it
        self.notice: str | None = None  # about the last change from outside
        self.done: deque[Change] = deque(maxlen=UNDO_STEPS)
        self.undone: list[Change] = []
        self._features: list[Mark] = []
        self._format: Format | None = None  # until there is a file
        self._stamp: Stamp = None

    def refresh(self) -> None:
        """Take up a change from outside. If it drops marks, as a save from a stale copy does, they get a backup."""
        with self._folder.guard:
            try:
                if (stamp := stamp_of(self.path)) != self._stamp:
                    form, features = decode(self.path, read_limited(self.path), self._image) if stamp else (None, [])
                    self._back_up_if_lacking(features)
                    self._format, self._stamp = form, stamp
                    self._hold(features)
                self.problem = None
            except GigactfError as error:
                self.problem = str(error)

    def paint(self, shape: Any, label: MarkClass) -> None:
        """It cuts into marks of other classes, since training lets the smaller of two shapes win, not the later."""
        with self._folder.editing():
            form, near = self._open(), self._near(shape)
            own = [mark for mark in near if mark.label and fold(mark.label.name) == fold(label.name)]
            removed, added = _cut(form, [mark for mark in near if mark not in own], shape)
            if removed or not any((shape - mark.shape).area < SLIVER for mark in own):
                self._do(Change(removed, [*added, form.mark(shape, label)]))

    def erase(self, shape: Any) -> None:
        with self._folder.editing():
            if (change := _cut(self._open(), self._near(shape), shape)).removed:
                self._do(change)

    def add(self, shapes: Sequence[Any], labels: Sequence[MarkClass]) -> None:
        """Shapes from another file, which overlap as they did there. It is no step to undo."""
        with self._folder.editing():
            self._apply(Change([], list(map(self._open().mark, shapes, labels))))

    def reclassify(self, name: str, label: MarkClass) -> None:
        with self._folder.editing():
            form = self._open()
            if marks := [mark for mark in self.marks if mark.label and fold(mark.label.name) == fold(name)]:
                self._apply(Change(marks, [form.mark(mark.shape, label, mark) for mark in marks]))
            self.done.clear()  # its steps would bring the old name back
            self.undone.clear()

    def undo(self) -> None:
        self._reverse(self.done, self.undone)

    def redo(self) -> None:
        self._reverse(self.undone, self.done)

    def _reverse(self, source: deque[Change] | list[Change], target: deque[Change] | list[Change]) -> None:
        with self._folder.editing():
            self._open()
            if not source:
                return
            change = Change(source[-1].added, source[-1].removed)
            if not {mark.key for mark in change.removed} <= {mark.key for mark in self._features}:
                source.clear()
                raise refusal(self.path, "another program has changed the marks of that step; use the eraser")
            self._apply(change)
            source.pop()
            target.append(change)

    def _open(self) -> Format:
        self.refresh()
        if self.problem:
            raise StoreError(self.problem)
        self._format = self._format or Format.new(self._image)
        return self._format

    def _near(self, shape: Any) -> list[Mark]:
        touched = shapely.intersects(np.array([mark.shape for mark in self.marks], object), shape)
        return [self.marks[index] for index in np.flatnonzero(touched)]

    def _do(self, change: Change) -> None:
        self._apply(change)
        self.done.append(change)
        self.undone.clear()

    def _apply(self, change: Change) -> None:
        assert self._format
        gone = {mark.key for mark in change.removed}
        features = [mark for mark in self._features if mark.key not in gone] + list(change.added)
        check_room(self.path, len(features))
        self._stamp = self._folder.write(self._format.encode(features), ANNOTATIONS, os.path.basename(self.path))
        self.notice = None
        self._hold(features)

    def _hold(self, features: list[Mark]) -> None:
        self._features, self.marks = features, tuple(mark for mark in features if mark.label)
        self.version = digest(*sorted(mark.key for mark in self.marks))[:12]

    def _back_up_if_lacking(self, features: list[Mark]) -> None:
        if self._format and {mark.key for mark in self._features} - {mark.key for mark in features}:
            name = f"{self._stem}.{time.strftime('%Y%m%d-%H%M%S')}.{self.version}.geojson"
            self._folder.write(self._format.encode(self._features), BACKUPS, name)
            self.notice = f"The marks were changed from outside. Those from before are in {BACKUPS}/{name}."


def _cut(form: Format, marks: Sequence[Mark], shape: Any) -> Change:
    removed, added = [], []
    for mark in marks:
        rest, is_area = mark.shape - shape, mark.shape.area > 0
        if is_area and mark.shape.area - rest.area < SLIVER:
            continue
        removed.append(mark)
        if is_area:
            rest = shapely.union_all([part for part in shapely.get_parts(rest) if part.area >= SLIVER])
        if mark.label and not rest.is_empty:
            added.append(form.mark(rest, mark.label, mark))
    return Change(removed, added)

"""A project that is being worked on. It stays warm from stroke to stroke."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from gigactf import storage
from gigactf.annotations.names import fold
from gigactf.archive import digest
from gigactf.classes import LabelClass
from gigactf.errors import GigactfError, LabelError
from gigactf.features.input_spec import InputSpec
from gigactf.pipeline.executor import attempt
from gigactf.pipeline.progress import Progress
from gigactf.session.marks import Mark
from gigactf.session.project import Project
from gigactf.session.runs import Run
from gigactf.sources import Source

if TYPE_CHECKING:
    from gigactf.pipeline.cohort import Outcome
    from gigactf.session.preview import Preview
    from gigactf.session.trainer import Trainer


class Snapshot(NamedTuple):
    """The classes and marks at one moment."""

    version: str  # of the marks
    classes: list[LabelClass]
    marks: list[tuple[str, Mark, int]]  # each with its image's stem and its class's id
    counts: Counter[int]  # of marks, by class id

    @property
    def teachable(self) -> bool:
        return len(self.counts) > 1

    def check_teachable(self, path: str) -> None:
        if not self.teachable:
            raise LabelError(f"{path}: there is nothing to tell apart yet; mark at least two classes")


class Session(Project, ABC):
    def __init__(self, path: storage.PathLike, images: Mapping[str, Source]) -> None:
        self._spec, example = InputSpec.for_training(list(images.values()), None)
        self._matched = {stem: self._spec.match(image, example) for stem, image in images.items()}
        for image in self._matched.values():  # refuse now what one model could not label
            self._spec.scale_of(image, example)
        super().__init__(path, images)
        self.run: Run | None = None
        self._starting = threading.Lock()
        self._warming: threading.Thread | None = None

    def snapshot(self) -> Snapshot:
        with self.folder.guard:
            self.refresh()
            classes = self.classes()
            ids = {fold(c.name): c.id for c in classes}
            marks = [
                (stem, mark, position)
                for stem, file in self.files.items()
                for mark in file.marks
                if mark.label and (position := ids.get(fold(mark.label.name)))
            ]
            versions = sorted((stem, file.version) for stem, file in self.files.items() if file.marks)
            return Snapshot(digest(*versions)[:12], classes, marks, Counter(position for _, _, position in marks))

    def preview(self, snapshot: Snapshot | None = None) -> Preview:
        """The quick labels that the marks lead to: those of now, or of `snapshot`."""
        snapshot = snapshot or self.snapshot()
        snapshot.check_teachable(self.folder.path)
        trainer = self._warm_trainer()
        from gigactf.session.preview import Preview
        from gigactf.session.trainer import Lesson

        return Preview(trainer, snapshot.classes, [Lesson(*mark) for mark in snapshot.marks])

    def warm_up(self) -> None:
        """Fit the codebook while the user draws. If that fails, the first preview says why."""
        if self._warming is None:
            self._warming = threading.Thread(target=attempt, args=(self._warm_trainer,), daemon=True)
            self._warming.start()

    @abstractmethod
    def label(self, stems: Sequence[str] | None = None, progress: Progress | None = None) -> list[Outcome]:
        """Train in full, and label these images or all."""

    def start_run(self, stems: Sequence[str] | None = None) -> Run:
        """`label`, in the background."""
        with self.folder.guard:
            if self.run and self.run.running:
                raise GigactfError(f"{self.folder.path}: a run is under way; wait for it, or cancel it")
            self.snapshot().check_teachable(self.folder.path)
            self.run = Run(partial(_in_words, partial(self.label, stems)))
            return self.run

    def close(self) -> None:
        """Cancel any run, and wait for it to tidy up."""
        if self.run:
            self.run.cancel()
            self.run.wait()
        if self._warming:
            self._warming.join()

    def _warm_trainer(self) -> Trainer:
        with self._starting:
            return self._trainer

    @cached_property
    def _trainer(self) -> Trainer:
        # Training is slow to import, and the first picture does not wait for it.
        from gigactf.session.observer import Observer
        from gigactf.session.trainer import Trainer

        return Trainer(Observer(self._matched, self._spec))


def _in_words(label: Callable[[Progress], list[Outcome]], progress: Progress) -> str:
    outcomes = label(progress)
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        raise GigactfError(f"{len(errors)} of {len(outcomes)} images failed. {errors[0]}")
    return f"Labelled {len(outcomes)} image{'s' * (len(outcomes) > 1)}. The report is report.html in the project."

"""A result that is computed only where it is looked at."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from gigactf import storage
from gigactf.grid import Window
from gigactf.pipeline.executor import Job, connect, raise_errors
from gigactf.pipeline.labelling import Settings, TreeWork
from gigactf.pipeline.locks import exclusive_result
from gigactf.pipeline.note import Note, total
from gigactf.results.result import Labelling, Result
from gigactf.smemm.model import Smemm
from gigactf.sources import Source


class LazyResult(Labelling):
    """What `Model.label` returns. After `save` it reads from what was saved."""

    def __init__(self, model: Smemm, image: Source, settings: Settings, index: str | None) -> None:
        self._model, self._index = model, index
        self._work = work = TreeWork.plan(model, image, "", settings, index)
        self._saved: Result | None = None
        self.notes = model.input_spec.notes_on(work.image)  # what is left out or assumed
        self.classes, self.label_scale, self.fingerprint = model.classes, work.label_scale, work.folder.fingerprint
        self.geo = work.image.info.geo
        self.shape, self.chunks = work.folder.shape, (work.folder.chunk, work.folder.chunk)

    def read(self, window: Window, plane: str = "labels") -> np.ndarray:
        if self._saved is not None:
            return self._saved.read(window, plane)
        array = self._work.folder.planes[plane]
        out = np.full(window.shape, array.fill, array.dtype)
        for place, planes in self._work.chunks(self._model, window, self._work.new_note()):
            values = planes[list(self._work.folder.planes).index(plane)]
            y, x = place[0] * self.chunks[0], place[1] * self.chunks[1]
            area = Window(y, x, y + len(values), x + values.shape[1])
            out[area.clip(window).within(window)] = values[area.clip(window).within(area)]
        return out

    def areas(self) -> list[dict[str, Any]]:
        if self._saved is not None:
            return self._saved.areas()
        tasks = [partial(_measure, self._work, block) for block in self._work.blocks()]
        with connect() as executor:
            return self._work.class_areas(total(raise_errors(executor.run([Job(tasks)], self._model)[0])))

    def save(self, path: storage.PathLike, *, workers: int | None = None, scheduler: Any = None) -> Result:
        """Label the whole image into a folder, as `gigactf label` does into OUT/STEM, or continue doing so."""
        path = storage.locate(path)
        work = TreeWork.plan(self._model, self._work.image.anew(), path, self._work.settings, self._index)
        with connect(workers, scheduler) as executor, work.holding_shared(), exclusive_result(path):
            work.prepare()
            raise_errors(executor.run([work.job()], self._model)[0])
        self._saved = Result(path)
        self.fingerprint = self._saved.fingerprint  # or Dask would take its arrays for those from before
        return self._saved

    def __repr__(self) -> str:
        return f"<LazyResult of {self._work.image.name}: {self.shape[0]} x {self.shape[1]} labels>"

    def _repr_html_(self) -> str:
        from gigactf.results.report import render

        return (
            render("lazy.html", result=self, image=self._work.image)
            if self._saved is None
            else self._saved._repr_html_()
        )


def _measure(work: TreeWork, block: Window, model: Smemm) -> Note:
    note = work.new_note()
    for _ in work.chunks(model, block, note):
        pass
    return note

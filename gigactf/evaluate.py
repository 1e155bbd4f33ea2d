"""Score a model against labels."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from gigactf.annotations.base import CENSUS_SIDE, Annotation, Dataset
from gigactf.errors import LabelError
from gigactf.features.input_spec import pixel_sizes
from gigactf.features.matching import match_dataset
from gigactf.features.pyramid import scaled_shape
from gigactf.grid import Window
from gigactf.pipeline.executor import Executor, Job, raise_errors
from gigactf.pipeline.labelling import Settings, TreeWork, region_of
from gigactf.results.areas import Tally
from gigactf.scores import calibration_error, scores
from gigactf.smemm.model import Smemm

EVERY_PIXEL = 1 << 27  # larger images are compared at
POINTS = 4  # a side of each leaf


def evaluate(model: Smemm, dataset: Dataset, settings: Settings, executor: Executor) -> dict[str, Any]:
    """Only the parts of the images that have labels are read."""
    dataset, jobs = match_dataset(dataset, model.input_spec), []
    model.input_spec.check_one_scale(pixel_sizes(each.image for each in dataset.examples))
    for image, labels in dataset.examples:
        work = TreeWork.plan(model, image, "", settings)
        side = work.folder.chunk
        wanted: dict[tuple[int, int], Window] = {}
        for row, column in np.unique(labels.census()[:, :2], axis=0).tolist():
            square = region_of(
                image, (column * CENSUS_SIDE, row * CENSUS_SIDE, CENSUS_SIDE, CENSUS_SIDE), work.label_scale
            )
            for piece in square.split(side, side):
                section = piece.y0 // side, piece.x0 // side
                wanted[section] = piece.union(wanted.get(section, piece))
        blocks: dict[tuple[int, int], list[Window]] = {}
        for (row, column), window in wanted.items():
            blocks.setdefault((row // work.folder.block[0], column // work.folder.block[1]), []).append(window)
        jobs.append(Job([partial(_compare, work, labels, windows) for windows in blocks.values()]))
    parts = [part for outcome in executor.run(jobs, model, "Evaluating") for part in raise_errors(outcome)]
    if not parts or not sum(counts.sum() for counts, _ in parts):
        raise LabelError(f"{dataset.examples[0].labels.name}: nothing in it is labelled, so there is nothing to score")
    counts, (leaves, nodes) = (np.sum([part[i] for part in parts], 0) for i in (0, 1))
    every = np.arange(len(model.classes))
    right = counts[every, every].sum(0)
    given = Tally.of_areas(counts.sum(0), np.zeros(counts.shape[1:]))
    return scores(counts.sum(2), model.classes) | {
        "calibration_error": calibration_error(np.stack([counts.sum((0, 1)) - right, right], 1)),
        "unfamiliar_share": given.overall(model.classes)["unfamiliar_share"],
        "images": len(dataset.examples),
        "leaves": int(leaves),
        "nodes_evaluated": int(nodes),
        "notes": dataset.notes,
    }


def _compare(work: TreeWork, labels: Annotation, windows: list[Window], model: Smemm) -> tuple[np.ndarray, np.ndarray]:
    """Pixels by true class, given class and confidence; and the leaves and nodes that it took. No-data is left out."""
    scale, side, states = work.label_scale, work.folder.chunk, len(model.classes) + 1
    step = 1 if Window.of(work.image.shape).area <= EVERY_PIXEL else max(scale * model.tree.labels_per_leaf / POINTS, 1)
    counts, effort = np.zeros(states * states * 101, np.int64), np.zeros(2, np.int64)
    for window in windows:
        note = work.new_note()
        for (row, column), (positions, confidence, *_) in work.label(model, window, note):
            given = positions.astype(np.int32) * 101 + confidence
            # The points whose centres lie in the window.
            points = Window(*(int(np.ceil(edge * scale / step - 0.5)) for edge in window))
            for band in points.clip(Window.of(scaled_shape(work.image.shape, step))).split(512, 1 << 30):
                truth = labels.raster(band, step).astype(np.int32)
                rows, columns = (((np.arange(s.start, s.stop) + 0.5) * step / scale).astype(int) for s in band.slices)
                under = given.take(rows - row * side, 0, mode="clip").take(columns - column * side, 1, mode="clip")
                counts += np.bincount((truth * (states * 101) + under).ravel(), minlength=len(counts))
        effort += note.counts["leaves"], note.counts["nodes_evaluated"]
    return counts.reshape(states, states, 101)[1:, 1:] * step**2, effort

"""Would edge parts pay as one more channel of the quad-tree? Cross-validation with and without."""

import time
from functools import cached_property
from unittest import mock

import numpy as np
from PIL import Image

import gigactf
from gigactf.features import Codebook, Raster, codes
from gigactf.parts.edges import NO_EDGE, find_edges, responses

DIRECTIONS, STRENGTHS = 6, (0.05, 0.3)  # the thresholds are shares of the energy of a step from black to white
STEP = responses(np.repeat(np.uint8([[0] * 16 + [255] * 16]), 32, 0))[2].max()


class WithEdges(Codebook):
    """One more group of bins: no edge, or an L1 part by direction and strength."""

    @cached_property
    def groups(self):
        return (*self.plain.groups, 1 + DIRECTIONS * len(STRENGTHS))

    @cached_property
    def plain(self):
        return Codebook(**self.arrays())

    def cell_counts(self, raster, cell):
        counts, grey = self.plain.cell_counts(raster, cell), np.ascontiguousarray(raster.data[..., 1])
        plane = np.zeros((1, *grey.shape), np.uint8)
        for rank, share in enumerate(STRENGTHS):
            edges = find_edges(grey, DIRECTIONS, share * STEP, share * STEP)
            np.copyto(plane[0], (edges + 1 + rank * DIRECTIONS).view(np.uint8), where=edges != NO_EDGE)
        more = np.zeros((*counts.shape[:2], self.groups[-1]), np.uint16)
        codes.count_cells(plane, np.zeros(1, np.int64), grey.shape[1], cell.bit_length() - 1, more)
        return np.concatenate([counts[..., :-1], more, counts[..., -1:]], 2)


def run(bench):
    figures = {}
    for name in ("aerial", "lung"):
        train = bench.data / name / "train"
        pixels = np.asarray(Image.open(min((train / "images").iterdir())).convert("RGB"))[:256, :256].copy()
        for kind in (Codebook, WithEdges):
            with mock.patch("gigactf.training.palette.Codebook", kind):
                model = gigactf.train(train / "images", train / "labels", folds=4)
            started = time.process_time()
            for _ in range(200):
                model.codebook.cell_counts(Raster(pixels), 16)
            figures[f"{name}, {kind.__name__}"] = {
                "coding_ns_a_pixel": round((time.process_time() - started) / 200 / pixels[..., 0].size * 1e9, 1),
                **{key: model.training["validation"][key] for key in ("accuracy", "miou")},
            }
    return figures

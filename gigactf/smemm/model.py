"""A trained model, as JSON fields and arrays."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from gigactf.archive import Arrays, digest
from gigactf.classes import LabelClass, classes_from_json, classes_to_json
from gigactf.errors import GigactfError
from gigactf.features import Codebook
from gigactf.features.input_spec import InputSpec
from gigactf.smemm.automaton import EFFORTS, Automaton
from gigactf.smemm.calibration import Calibration
from gigactf.smemm.context_scorer import ContextScorer
from gigactf.smemm.novelty import LeafNovelty, NoveltyDetector, TopNovelty
from gigactf.smemm.scorer import Scorer
from gigactf.smemm.tree import ContextTree, Tree
from gigactf.smemm.window_scorer import WindowScorer
from gigactf.sources import Source

FORMAT, FORMAT_VERSION = "gigactf-model", 2
SCORERS: dict[str, type[Scorer]] = {scorer.kind: scorer for scorer in (ContextScorer, WindowScorer)}


@dataclass(frozen=True, eq=False, repr=False)
class Smemm:
    classes: list[LabelClass]
    input_spec: InputSpec
    coarsening: int  # the model's grid is so many times coarser than the pixels that it takes
    tree: Tree
    codebook: Codebook
    scorer: Scorer
    automata: dict[str, Automaton]  # by effort
    calibration: Calibration
    novelty: NoveltyDetector
    training: dict[str, Any]  # the settings, the labelled pixels of each class, and the validation scores

    @property
    def effort(self) -> str:
        """That of a run which names none."""
        return str(self.training["settings"]["effort"])

    @property
    def leaf(self) -> int:
        """The side of a leaf, in pixels of the size that the model takes."""
        return self.tree.leaf * self.coarsening

    def effort_for(self, wanted: str | None) -> str:
        """The effort that a run gets. A model of format 1 has only its own."""
        if wanted is not None and wanted not in EFFORTS:
            raise GigactfError(f"effort must be {' or '.join(EFFORTS)}, not {wanted!r}")
        return wanted if wanted in self.automata else self.effort

    def scale_of(self, image: Source) -> float:
        """The image's pixels per pixel of the model's grid."""
        return self.input_spec.scale_of(image) * self.coarsening

    @cached_property
    def fingerprint(self) -> str:
        header, arrays = self.to_parts()
        return digest(header, arrays=arrays)

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        header = classes_to_json(self.classes) | {
            **self.input_spec.to_json(),
            "coarsening": self.coarsening,
            "tree": asdict(self.tree),
            "scorer": self.scorer.kind,
            "efforts": {
                effort: {"bias": bias.tolist(), "gate": gate.tolist(), "resolution_gate": resolution_gate}
                for effort, (bias, gate, resolution_gate) in self.automata.items()
            },
            "training": self.training,
        }
        parts: dict[str, Any] = {"codebook": self.codebook, "calibration": self.calibration, "novelty": self.novelty}
        arrays = {f"{name}.{f.name}": getattr(part, f.name) for name, part in parts.items() for f in fields(part)}
        return header, arrays | {f"scorer.{name}": array for name, array in self.scorer.arrays().items()}

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        if header["format_version"] == 1:
            header, arrays = _from_format_1(header, arrays)

        def part(name: str) -> dict[str, np.ndarray]:
            return {key.removeprefix(f"{name}."): array for key, array in arrays.items() if key.startswith(f"{name}.")}

        classes, kind = classes_from_json(header["classes"], header["colours"]), SCORERS[header["scorer"]]
        leaf, reductions, windows = (header["tree"][key] for key in ("leaf", "reductions", "windows"))
        tree = (ContextTree if kind is ContextScorer else Tree)(leaf, tuple(reductions), tuple(windows))
        if kind is ContextScorer and tree != ContextTree.of(leaf):
            raise ValueError("the tree is not the context scorer's")
        codebook = Codebook(**part("codebook"))
        model = cls(
            classes,
            InputSpec.from_json(header),
            header["coarsening"],
            tree,
            codebook,
            kind.from_arrays(part("scorer"), tree, codebook.bins, codebook.bands, len(classes)),
            {
                effort: Automaton(np.array(own["bias"], float), np.array(own["gate"], float), own["resolution_gate"])
                for effort, own in header["efforts"].items()
            },
            Calibration(**part("calibration")),
            (LeafNovelty if kind is ContextScorer else TopNovelty)(**part("novelty")),
            header["training"],
        )
        model._check()
        return model

    def _check(self) -> None:
        """Kernels check no bounds, so arrays that do not fit each other must never reach them."""
        shapes: list[tuple[np.ndarray, tuple[int, ...]]] = [
            (self.calibration.curve[:, :1], (2, 1)),
            (self.codebook.tone[-2:], (2, self.input_spec.bands)),
        ]
        heights = self.automata[self.effort].top + 1
        shapes += [(array, (heights,)) for automaton in self.automata.values() for array in automaton[:2]]
        fits = 0 < heights <= self.tree.top + 1 and self.coarsening in (1, 2, 4, 8, 16)
        fits &= self.novelty.check(self.codebook.bins, self.codebook.bands)
        fits &= all(
            ((bias >= 0) & (bias < 1)).all() and (gate >= 0).all() and gate[0] > 1 and resolution_gate >= 0
            for bias, gate, resolution_gate in self.automata.values()
        )
        parts = self.calibration, self.novelty
        fits &= all(np.isfinite(getattr(part, f.name)).all() for part in parts for f in fields(part))
        if not fits or any(array.shape != shape for array, shape in shapes):
            raise ValueError("the arrays do not fit each other")


def _from_format_1(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """It had the window scorer alone, with the gates of one effort among its weights."""
    automaton = {name: arrays[f"network.{name}"].tolist() for name in ("bias", "gate")} | {"resolution_gate": 0.0}
    efforts = {header["training"]["settings"]["effort"]: automaton}
    renamed = {"calibration.curve": arrays["trust.curve"]} | {
        name.replace("network.", "scorer.").replace("trust.", "novelty."): array
        for name, array in arrays.items()
        if name != "trust.curve"
    }
    return header | {"coarsening": 1, "scorer": WindowScorer.kind, "efforts": efforts}, renamed

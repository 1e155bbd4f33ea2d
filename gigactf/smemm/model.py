"""A trained model, as JSON fields and arrays."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, Self

from gigactf.archive import Arrays, digest
from gigactf.classes import LabelClass, classes_from_json, classes_to_json
from gigactf.features import Codebook
from gigactf.features.intake import Intake
from gigactf.smemm.network import Network
from gigactf.smemm.tree import Tree
from gigactf.smemm.trust import Trust

FORMAT, FORMAT_VERSION = "gigactf-model", 1


@dataclass(frozen=True, eq=False, repr=False)
class Smemm:
    classes: list[LabelClass]
    intake: Intake
    tree: Tree
    codebook: Codebook
    network: Network
    trust: Trust
    training: dict[str, Any]  # the settings, the labelled pixels of each class, and the validation scores

    @cached_property
    def fingerprint(self) -> str:
        header, arrays = self.to_parts()
        return digest(header, arrays=arrays)

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        header = classes_to_json(self.classes) | {"intake": self.intake._asdict(), "tree": asdict(self.tree)}
        parts: dict[str, Any] = {"codebook": self.codebook, "network": self.network, "trust": self.trust}
        arrays = {f"{name}.{f.name}": getattr(part, f.name) for name, part in parts.items() for f in fields(part)}
        return header | {"training": self.training}, arrays

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        def part(name: str, kind: Any) -> Any:
            return kind(**{field.name: arrays[f"{name}.{field.name}"] for field in fields(kind)})

        tree = header["tree"]
        model = cls(
            classes_from_json(header["classes"], header["colours"]),
            Intake(**header["intake"]),
            Tree(tree["leaf"], tuple(tree["reductions"]), tuple(tree["windows"])),
            part("codebook", Codebook),
            part("network", Network),
            part("trust", Trust),
            header["training"],
        )
        model._check()
        return model

    def _check(self) -> None:
        """Kernels check no bounds, so arrays that do not fit each other must never reach them."""
        network, heights, states = self.network, self.tree.top + 1, len(self.classes) + 1
        length, width = self.codebook.bins * len(self.tree.windows), network.first.shape[2]
        shapes = [
            (network.first, (heights, length, width)),
            (network.first_bias, (heights, width)),
            (network.head, (heights, width or length, states)),
            (network.head_bias, (heights, states)),
            (network.bias, (heights,)),
            (network.gate, (heights,)),
            (self.trust.prototypes[:1], (1, self.codebook.bins)),
            (self.trust.reach, (2, 2)),
            (self.trust.fewest, (1,)),
            (self.codebook.tone, (2, self.intake.bands)),
        ]
        if any(array.shape != shape for array, shape in shapes):
            raise ValueError("the arrays do not fit each other")

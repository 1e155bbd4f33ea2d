"""What a user may choose about training."""

import math
from dataclasses import dataclass

from gigactf.errors import GigactfError
from gigactf.smemm.automaton import EFFORTS

PRESETS = ("default", "paper")
MAX_LEAF = 256
MAX_FOLDS = 20
PAPER_BIAS = {"fast": 0.25, "balanced": 0.1, "thorough": 0.0}


@dataclass(frozen=True)
class Options:
    preset: str = "default"
    effort: str = "balanced"  # of runs that name none; it changes nothing else
    leaf: int | None = None  # pixels; by default chosen from the labels, and by validation
    top: int | None = None  # the top height; 0 classifies leaves only
    pixel_size: float | None = None  # the scale to work at, in metres
    folds: int | None = None  # validate on each of this many, and not on one of five
    bias: float | None = None  # the paper's epsilon
    overlap: bool = True  # whether a node's surroundings describe it too
    seed: int = 0

    def __post_init__(self) -> None:
        leaf_fits = self.leaf is None or (0 < self.leaf <= MAX_LEAF and self.leaf & (self.leaf - 1) == 0)
        rules = {
            "preset": (self.preset in PRESETS, " or ".join(PRESETS)),
            "effort": (self.effort in EFFORTS, " or ".join(EFFORTS)),
            "leaf": (leaf_fits, f"a power of two from 1 to {MAX_LEAF}, such as 8 or 16"),
            "top": (self.top is None or self.top >= 0, "0 or more"),
            "pixel_size": (self.pixel_size is None or 0 < self.pixel_size < math.inf, "a positive number of metres"),
            "folds": (self.folds is None or 2 <= self.folds <= MAX_FOLDS, f"from 2 to {MAX_FOLDS}"),
            "bias": (self.bias is None or 0 <= self.bias < 1, "at least 0 and under 1"),
            "seed": (self.seed >= 0, "0 or more"),
        }
        for name, (fits, wanted) in rules.items():
            if not fits:
                raise GigactfError(f"{name} must be {wanted}, not {getattr(self, name)!r}")

    @property
    def paper(self) -> bool:
        return self.preset == "paper"

    def epsilon(self, effort: str) -> float:
        return self.bias if self.bias is not None else PAPER_BIAS[effort] * self.paper

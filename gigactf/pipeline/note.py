"""What a block reports about itself. It is stored with the block's labels, so that a run can be continued."""

from __future__ import annotations

import operator
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from gigactf.results.areas import Tally


@dataclass
class Note:
    tally: Tally
    counts: Counter[str] = field(default_factory=Counter)  # of work, to add up
    started: float = field(default_factory=time.time)
    seconds: float = 0.0
    reused: bool = False  # whether an earlier run stored the block

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Note | None:
        """None for one in an older form, whose block is then labelled again."""
        if "tally" not in stored:
            return None
        tally = Tally(**{name: np.array(sums) for name, sums in stored["tally"].items()})
        return cls(tally, Counter(stored["counts"]), stored["started"], stored["seconds"], reused=True)

    def to_json(self) -> dict[str, Any]:
        tally = {name: sums.tolist() for name, sums in vars(self.tally).items()}
        return {"tally": tally, "counts": self.counts, "started": self.started, "seconds": self.seconds}


def total(notes: Sequence[Note]) -> Tally:
    return reduce(operator.add, (note.tally for note in notes))

"""P(state | observation), as the descent sees it. The proof that stopping short is exact holds for any scorer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from gigactf.archive import Arrays
from gigactf.smemm.automaton import Automaton
from gigactf.smemm.tree import Tree


class View(Protocol):
    """What can be observed of one section. Nodes are rows of (row, column), counted from the view's corner."""

    def histograms(self, height: int, nodes: np.ndarray) -> np.ndarray:
        """A row of uint8 for each node: 255 times the square root of each bin's share, of the node's own first."""

    def coverage(self, height: int, nodes: np.ndarray) -> np.ndarray:
        """Each node's counts of pixels that have data and of pixels that lack some, at the height's reduction."""

    def cover(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each label of these leaves, whether it has data, and how many pixels of the model's grid it lacks."""


class Walk(ABC):
    """One scorer on one section. Heights are scored from the top down, each once."""

    @abstractmethod
    def logits(self, height: int, nodes: np.ndarray, undecided: np.ndarray) -> np.ndarray:
        """Nodes x states: the classes, then "active". The nodes' parents were all scored.

        An exhaustive descent also asks for nodes that are decided. They must change no other node's logits.
        """

    def refine(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Of these positions among the leaves just scored, those on a border, and the class of each of their labels."""
        return None


class Scorer(ABC):
    kind: ClassVar[str]  # its name in model files

    @abstractmethod
    def walk(self, view: Any, automaton: Automaton, exhaustive: bool) -> Walk:
        """Begin a section."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """What `from_arrays` takes."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays, tree: Tree, bins: int, bands: int, classes: int) -> Self:
        """Raises ValueError if the arrays do not fit the rest of the model, since kernels check no bounds."""

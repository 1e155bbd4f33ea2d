"""The layers of the context scorer: a small U-Net on the nodes of the quad-tree, in four stages.

    coarse    the histograms of height 3                      -> states of heights 3 and 4
    overview  the histograms and pixels of height 1           -> states of heights 2 and 1
    detail    the histograms of leaves, at full resolution    -> better states of height 1
    leaves    their pixels, and their parents' states         -> states of leaves, and their 4 x 4 labels

A stage works on whole subtrees, with nodes in tree order, so going a height up or down is a change of shape. A node
sees the eight around it, unless they are decided; then it knows of them only through its ancestors.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from gigactf.smemm.nn.layers import Layers, Tensor
from gigactf.smemm.nn.products import padded_width
from gigactf.smemm.nodes import children, neighbours
from gigactf.smemm.tree import COARSE, OVERVIEW, TOP, ContextTree

WIDTH = 32  # of the state of a node, at every height


class CellView(Protocol):
    tree: ContextTree

    def histograms(self, height: int, nodes: np.ndarray) -> np.ndarray: ...

    def pixels(self, height: int, nodes: np.ndarray) -> np.ndarray:
        """A row for each node: its pixels at the resolution of the labels."""


class Shape(NamedTuple):
    inputs: int
    outputs: int
    role: str  # "histograms" or "pixels" for a layer that reads them; else "dense", "residual" or "head"


def layer_shapes(tree: ContextTree, bins: int, bands: int, classes: int) -> dict[str, Shape]:
    labels = tree.labels_per_leaf**2
    histograms, head = Shape(bins, WIDTH, "histograms"), Shape(WIDTH, padded_width(classes), "head")
    dense, residual = Shape(WIDTH, WIDTH, "dense"), Shape(9 * WIDTH, WIDTH, "residual")
    pool, split = Shape(4 * WIDTH, WIDTH, "dense"), Shape(WIDTH, 4 * WIDTH, "dense")
    hourglass = {"gather1": residual, "pool2": pool, "gather2": residual, "pool3": pool, "gather3": residual}
    hourglass |= {"split3": split, "spread2": residual, "split2": split, "spread1": residual, "head1": head}
    stages = {
        "coarse": {"histograms": histograms, "mix": residual, "top": pool, "head3": head, "head4": head},
        "overview": {
            "pixels": Shape(4 * labels * bands, WIDTH, "pixels"),
            "join": dense,
            "coarse": dense,
            "head2": head,
        },
        "leaves": {"pixels": Shape(labels * bands, WIDTH, "pixels"), "parent": split, "mix": residual, "head0": head},
    }
    stages["overview"] |= hourglass
    if OVERVIEW in tree.observed:
        stages["overview"]["histograms"] = histograms
    if 0 in tree.observed:
        stages["detail"] = {"histograms": histograms, "pool1": pool} | hourglass
    if labels > 1:
        stages["leaves"]["labels"] = Shape(WIDTH, padded_width(labels * classes), "head")
    return {f"{stage}.{name}": shape for stage, layers in stages.items() for name, shape in layers.items()}


class Subtrees:
    """Nodes of height 3 with their descendants. Only `visible` ones are seen by their neighbours."""

    def __init__(self, roots: np.ndarray, visible: np.ndarray) -> None:
        self.roots, self.visible = roots, visible
        self.nodes = {COARSE: roots}
        for height in (2, OVERVIEW):
            self.nodes[height] = children(self.nodes[height + 1])
        self.tables = {h: neighbours(nodes, visible.repeat(4 ** (COARSE - h))) for h, nodes in self.nodes.items()}


States = dict[int, Tensor]  # by height


def rows_below(roots: np.ndarray, levels: int) -> np.ndarray:
    """The rows of the descendants, so many levels down, of the nodes in these rows."""
    return ((roots[:, None] << 2 * levels) + np.arange(4**levels)).ravel()


class ContextNetwork:
    """The stages, on one view. Training and labelling both run these."""

    def __init__(self, layers: Layers, view: CellView) -> None:
        self.layers, self.view = layers, view

    def head(self, stage: str, height: int, states: Tensor) -> Tensor:
        """Logits of the classes, in the first columns."""
        return self.layers.dense(f"{stage}.head{height}", states, relu=False)

    def coarse(self, tops: np.ndarray, visible: np.ndarray) -> States:
        """`visible` is for the children of the top nodes."""
        layers, nodes = self.layers, children(tops)
        states = layers.embed("coarse.histograms", self.view.histograms(COARSE, nodes))
        states = layers.residual("coarse.mix", states, neighbours(nodes, visible))
        return {COARSE: states, TOP: self._pool("coarse.top", states)}

    def overview(self, subtrees: Subtrees, coarse: Tensor) -> States:
        """`coarse` holds the states that the first stage gave the roots."""
        layers, nodes = self.layers, subtrees.nodes[OVERVIEW]
        pixels, histograms = layers.embed("overview.pixels", self.view.pixels(OVERVIEW, nodes)), None
        if OVERVIEW in self.view.tree.observed:
            histograms = layers.embed("overview.histograms", self.view.histograms(OVERVIEW, nodes), relu=False)
        states = layers.dense("overview.join", pixels, add=histograms)
        return self._hourglass("overview", subtrees, states, {COARSE: layers.dense("overview.coarse", coarse)})

    def detail(self, subtrees: Subtrees, overview: States, rows: np.ndarray) -> States:
        """For the subtrees in these `rows` of the overview stage's roots."""
        layers = self.layers
        known = {h: layers.take(states, rows_below(rows, COARSE - h)) for h, states in overview.items()}
        nodes = children(subtrees.nodes[OVERVIEW])
        leaves = layers.embed("detail.histograms", self.view.histograms(0, nodes))
        states = self._pool("detail.pool1", leaves, known[OVERVIEW])
        return {0: leaves} | self._hourglass("detail", subtrees, states, known)

    def leaves(
        self, parents: np.ndarray, visible: np.ndarray, states: Tensor, detail: tuple[np.ndarray, Tensor] | None
    ) -> Tensor:
        """The states of the children of nodes of height 1. `detail` has some rows of them, and their detail states."""
        layers, nodes = self.layers, children(parents)
        own = layers.embed("leaves.pixels", self.view.pixels(0, nodes), relu=False)
        if detail is not None:
            own = layers.put(own, *detail, add=True)
        states = self._split("leaves.parent", states, own)
        return layers.residual("leaves.mix", states, neighbours(nodes, visible.repeat(4)))

    def labels(self, leaves: Tensor) -> Tensor:
        """Logits by class, and then by label, row by row, in the first columns."""
        return self.layers.dense("leaves.labels", leaves, relu=False)

    def _hourglass(self, stage: str, subtrees: Subtrees, states: Tensor, known: States) -> States:
        """Gather context on the way up to the roots, where what is `known` joins in, and spread it on the way down."""
        layers, tables = self.layers, subtrees.tables
        found = {OVERVIEW: layers.residual(f"{stage}.gather{OVERVIEW}", states, tables[OVERVIEW])}
        for height in (2, COARSE):
            pooled = self._pool(f"{stage}.pool{height}", found[height - 1], known.get(height))
            found[height] = layers.residual(f"{stage}.gather{height}", pooled, tables[height])
        for height in (2, OVERVIEW):
            split = self._split(f"{stage}.split{height + 1}", found[height + 1], found[height])
            found[height] = layers.residual(f"{stage}.spread{height}", split, tables[height])
        return found

    def _pool(self, name: str, states: Tensor, add: Tensor | None = None) -> Tensor:
        return self.layers.dense(name, self.layers.reshape(states, 4 * WIDTH), add)

    def _split(self, name: str, parents: Tensor, add: Tensor) -> Tensor:
        return self.layers.reshape(self.layers.dense(name, parents, self.layers.reshape(add, 4 * WIDTH)), WIDTH)

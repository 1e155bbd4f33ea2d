"""A learned hierarchy: finding its parts in an image, and its stored form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gigactf.parts.edges import find_edges
from gigactf.parts.layer import Layer, edge_outlines, outline
from gigactf.parts.planes import Planes, undersample
from gigactf.parts.settings import Settings
from gigactf.parts.stored import reading


@dataclass(frozen=True, eq=False)
class Hierarchy:
    settings: Settings
    energy_scale: float  # fixed by the training images, so that a faint tile is not stretched into noise
    layers: tuple[Layer, ...] = ()  # from L2 up

    def edges(self, grey: np.ndarray, contrast: float = 1.0) -> Planes:
        """The instances of L1 in a uint8 grey image, with the thresholds multiplied by `contrast`."""
        strong, weak = (share * contrast * self.energy_scale for share in self.settings.thresholds)
        codes = find_edges(grey, self.settings.directions, strong, weak)
        return Planes.of_codes(codes, self.settings.directions, self.settings.margin)

    def detect(self, grey: np.ndarray, contrast: float = 1.0) -> Iterator[Planes]:
        """The instances of each layer from L1 up. L1 and L2 lie on pixels, the others on `settings.cell`."""
        found = self.edges(grey, contrast)
        yield found
        for level, layer in enumerate(self.layers):
            below = undersample(found, self.settings.undersampling) if level else found
            found = layer.detect(below, self.settings.tolerance)
            yield found

    def outlines(self) -> list[list[np.ndarray]]:
        """The edges of each part of each layer from L1 up."""
        layers = [edge_outlines(self.settings.directions)]
        for level, layer in enumerate(self.layers):
            layers.append([outline(parts, layers[-1], self.settings.cell(level)) for parts in layer.compositions()])
        return layers

    def to_dict(self) -> dict[str, Any]:
        """Arrays and JSON values."""
        layers = {f"L{level + 2}": layer.subparts for level, layer in enumerate(self.layers)}
        return {"settings": asdict(self.settings), "energy_scale": self.energy_scale, **layers}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Hierarchy:
        with reading("hierarchy of parts"):
            settings = Settings(**{name: _as_tuples(value) for name, value in stored["settings"].items()})
            layers, kinds = [], settings.directions
            for level, radius in enumerate(settings.radii):
                layer = Layer(np.asarray(stored[f"L{level + 2}"], np.int32))
                layer.check(kinds, radius)
                layers.append(layer)
                kinds = len(layer)
            return cls(settings, float(stored["energy_scale"]), tuple(layers))


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value

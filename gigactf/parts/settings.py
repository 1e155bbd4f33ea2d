"""The choices that shape a hierarchy."""

from __future__ import annotations

from dataclasses import dataclass

from gigactf.errors import GigactfError


@dataclass(frozen=True)
class Settings:
    """The last three tuples have an entry for each learned layer, from L2 up."""

    directions: int = 6
    thresholds: tuple[float, float] = (0.015, 0.01)  # strong and weak edges, as shares of the energy scale
    undersampling: float = 3.0  # how much coarser each layer's grid is than the one before
    tolerance: int = 1  # cells by which a subpart may miss its place
    # Each view is searched for parts: (reduction of the image, factor on the thresholds). Parts are learned in (1, 1).
    views: tuple[tuple[int, float], ...] = ((1, 1.0), (2, 1.0), (1, 8.0))
    max_images: int = 2000  # parts are learned from a sample of larger sets
    parts: tuple[int, ...] = (200, 900, 1500)  # the most that are kept; classes get equal shares, rounded up
    subparts: tuple[int, ...] = (6, 4, 3)  # the most in a part, its centre included
    radii: tuple[int, ...] = (6, 4, 3)  # cells from a centre to its farthest subpart

    def __post_init__(self) -> None:
        if not 0 < len(self.parts) == len(self.subparts) == len(self.radii):
            raise GigactfError("parts, subparts and radii must each have one entry for every layer from L2 up")
        if len(self.thresholds) != 2 or not self.thresholds[0] >= self.thresholds[1] >= 0:
            raise GigactfError(f"thresholds must be (strong, weak) with strong >= weak >= 0, not {self.thresholds}")
        if not 2 <= self.directions <= 16:
            raise GigactfError(f"directions must be from 2 to 16, not {self.directions}")
        if not self.views or any(len(view) != 2 or view[0] < 1 or view[1] <= 0 for view in self.views):
            raise GigactfError(f"views must be pairs of a reduction and a positive factor, not {self.views}")
        least = {"undersampling": 1, "tolerance": 0, "max_images": 1}
        for name, bound in (least | {"parts": 1, "subparts": 2, "radii": 1}).items():
            value = getattr(self, name)
            if not (value if name in least else min(value)) >= bound:
                raise GigactfError(f"{name} must be at least {bound}, not {value}")

    @property
    def margin(self) -> int:
        """The farthest that a part looks from its centre, in cells."""
        return max(self.radii) + self.tolerance

    def cell(self, level: int) -> float:
        """Pixels in a cell of the grid on which learned layer `level` (0 is L2) is detected."""
        return float(self.undersampling**level)

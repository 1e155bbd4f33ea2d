"""Draw tissue as haematoxylin and eosin would show it: fibres, cells and nuclei that absorb light."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SWATCH = 1024  # the side of the texture that fills a class's regions; it joins itself on all sides
MARGIN = 96
# The optical density of each stain in red, green and blue.
STAINS = np.array([[0.65, 0.70, 0.29], [0.09, 0.80, 0.30]], np.float32)
LIGHT = np.array([244, 242, 245], np.float32)


class Tissue(NamedTuple):
    name: str
    colour: tuple[int, int, int]  # of its label
    wash: tuple[int, int]  # haematoxylin and eosin between the cells, from 0 to 255
    fibres: int = 0  # in a swatch
    nuclei: int = 0
    radius: float = 0  # of a nucleus
    stretch: float = 1
    darkness: int = 0
    holes: int = 0  # lumens or fat cells
    hole_radius: float = 0


TISSUES = (
    Tissue("Glass*", (180, 180, 180), (0, 0)),
    Tissue("Tumour", (200, 0, 0), (42, 52), 300, 2300, 6.5, 1.3, 125, 26, 24),
    Tissue("Stroma", (60, 170, 90), (10, 44), 5200, 420, 3.2, 3.0, 150),
    Tissue("Lymphocytes", (40, 90, 220), (30, 44), 900, 7000, 3.8, 1.1, 195),
    Tissue("Fat", (255, 200, 0), (12, 70), 0, 500, 3.0, 2.2, 150, 196, 36),
)


def smooth_noise(side: int, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    knots = rng.standard_normal((int(side / wavelength) + 3,) * 2, np.float32)
    return np.asarray(Image.fromarray(knots).resize((side, side), Image.Resampling.BICUBIC))


def swatch(tissue: Tissue, rng: np.random.Generator) -> np.ndarray:
    """Rows x columns x the amounts of the two stains, from 0 to 255."""
    layers = [Image.new("L", (SWATCH, SWATCH), amount) for amount in tissue.wash]
    blue, pink = (ImageDraw.Draw(layer) for layer in layers)
    turn = np.linspace(0, 2 * np.pi, 14, endpoint=False)

    def blob(x: float, y: float, radius: float, stretch: float, rough: float, amounts: tuple[int | None, ...]) -> None:
        # Fibres and long nuclei follow one flow, which repeats with the swatch.
        flow = 0.9 * np.sin(2 * np.pi * x / SWATCH * 2) + 0.8 * np.cos(2 * np.pi * y / SWATCH * 3)
        edge = (np.cos(turn) * stretch + 1j * np.sin(turn)) * radius / stretch**0.5 * rng.normal(1, rough, len(turn))
        edge = edge * np.exp(1j * rng.normal(flow, 2 / stretch)) + complex(x, y)
        for dx in {0, SWATCH * (x < MARGIN), -SWATCH * (x > SWATCH - MARGIN)}:
            for dy in {0, SWATCH * (y < MARGIN), -SWATCH * (y > SWATCH - MARGIN)}:
                for pen, amount in zip((blue, pink), amounts, strict=True):
                    if amount is not None:
                        pen.polygon((edge + complex(dx, dy)).view(float).tolist(), fill=amount)

    def spots(count: int) -> list[list[float]]:
        """On a shaken grid, since cells do not overlap much."""
        across = round(count**0.5)
        grid = np.indices((across, across)).reshape(2, -1).T + rng.normal(
            0, 0.45 if count > 300 else 0.16, (across**2, 2)
        )
        grid[:, 0] += np.arange(across**2) % across % 2 / 2
        return (grid * SWATCH / max(across, 1) % SWATCH).tolist()

    for x, y in spots(tissue.fibres):
        blob(x, y, rng.uniform(5, 12), 22, 0.1, (None, int(rng.uniform(8, 120))))
    for x, y in spots(tissue.nuclei):
        amount = int(tissue.darkness * rng.uniform(0.7, 1.25))
        blob(x, y, tissue.radius * rng.uniform(0.75, 1.3), tissue.stretch, 0.07, (amount, 40))
    for x, y in spots(tissue.holes):
        blob(x, y, tissue.hole_radius * rng.uniform(0.85, 1.15), 1.15, 0.04, (1, 3))
    amounts = np.stack([np.asarray(layer.filter(ImageFilter.GaussianBlur(0.9))) for layer in layers], 2)
    grain = np.stack([smooth_noise(SWATCH, 2.5, rng) for _ in layers], 2)
    return np.clip(amounts * (1 + 0.16 * grain), 0, 255).astype(np.uint8)


def colours(strength: float) -> np.ndarray:
    """The RGB of each pair of amounts, at 256 x haematoxylin + eosin, where the staining has this strength."""
    amounts = np.indices((256, 256), np.float32).reshape(2, -1).T * (strength / 100)
    return (LIGHT * np.exp(-amounts @ STAINS)).astype(np.uint8)

"""Pictures of the learned parts, and of those found in an image."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from gigactf.grid import ceil_div
from gigactf.parts.hierarchy import Hierarchy
from gigactf.parts.planes import Planes

CAPTION = 22  # pixels of height
BOX, COLUMNS = 64, 16
PANEL = 512  # images are enlarged to about this
INK = (20, 40, 90)


def parts_sheet(hierarchy: Hierarchy, per_layer: int = 64) -> Image.Image:
    """Each layer's parts, or `per_layer` of them evenly spread, with a stroke for each edge."""
    panels = []
    for number, outlines in enumerate(hierarchy.outlines(), 1):
        shown = [outlines[k] for k in np.linspace(0, len(outlines) - 1, min(per_layer, len(outlines))).astype(int)]
        panel = Image.new("RGB", (COLUMNS * BOX, ceil_div(len(shown), COLUMNS) * BOX), "white")
        draw = ImageDraw.Draw(panel)
        zoom = BOX / (max((np.ptp(edges[:, 1:], axis=0).max() for edges in shown), default=0) + 6)
        for k, edges in enumerate(shown):
            y, x = (BOX * place for place in divmod(k, COLUMNS))
            draw.rectangle((x, y, x + BOX - 1, y + BOX - 1), outline="gainsboro")
            middle = (edges[:, 1:].min(axis=0) + edges[:, 1:].max(axis=0)) / 2
            _draw(draw, edges, np.array([y, x]) + BOX / 2 - zoom * middle, zoom, hierarchy.settings.directions, INK)
        panels.append(_captioned(panel, f"L{number}: {len(shown)} of {len(outlines)} parts, {BOX / zoom:.0f} px a box"))
    return _arranged(panels, 1)


def found_parts(hierarchy: Hierarchy, grey: np.ndarray) -> Image.Image:
    """A panel for each layer, with a colour for each part, in the view with the highest thresholds.

    Instances lie many deep, so above L1 each neighbourhood shows only its rarest part.
    """
    settings, zoom = hierarchy.settings, max(PANEL // max(grey.shape), 1)
    instances = list(hierarchy.detect(grey, max(contrast for _, contrast in settings.views)))
    backdrop = Image.fromarray(grey // 2).convert("RGB").resize((zoom * grey.shape[1], zoom * grey.shape[0]))
    panels = []
    for level, (found, outlines) in enumerate(zip(instances, hierarchy.outlines(), strict=True), -1):
        panel = backdrop.copy()
        draw, cell = ImageDraw.Draw(panel), settings.cell(max(level, 0))
        for part, y, x in _rarest(found, 1 if level < 0 else 2 * settings.radii[level]):
            colour = ImageColor.getrgb(f"hsl({part * 137 % 360}, 100%, 65%)")  # the golden angle keeps hues apart
            _draw(draw, outlines[part], (np.array([y, x]) + 0.5) * cell * zoom, zoom, settings.directions, colour)
        panels.append(_captioned(panel, f"L{level + 2}: {found.counts().sum():,} instances"))
    return _arranged(panels, 2)


def _rarest(found: Planes, spacing: int) -> list[tuple[int, int, int]]:
    """Part, row and column of one instance in each square of `spacing` cells."""
    squares: dict[tuple[int, int], tuple[int, int, int]] = {}
    for part in np.argsort(found.counts(), kind="stable").tolist():
        for y, x in np.argwhere(Planes(found.bits[part : part + 1], found.layout).unpack()[0]).tolist():
            squares.setdefault((y // spacing, x // spacing), (part, y, x))
    return list(squares.values())


def _draw(
    draw: ImageDraw.ImageDraw, edges: np.ndarray, centre: np.ndarray, zoom: float, directions: int, ink: tuple[int, ...]
) -> None:
    half = max(1.3 * zoom, 2)
    for direction, dy, dx in edges.tolist():
        y, x, angle = centre[0] + dy * zoom, centre[1] + dx * zoom, direction * math.pi / directions
        down, across = half * math.cos(angle), -half * math.sin(angle)  # an edge runs across its gradient
        draw.line((x - across, y - down, x + across, y + down), ink, 2 if zoom > 2 else 1)


def _captioned(panel: Image.Image, text: str) -> Image.Image:
    out = Image.new("RGB", (panel.width + 4, panel.height + CAPTION), "white")
    out.paste(panel, (2, CAPTION))
    ImageDraw.Draw(out).text((4, 4), text, "black", font_size=13)
    return out


def _arranged(panels: list[Image.Image], columns: int) -> Image.Image:
    """Panels of one width, in rows."""
    tops = np.cumsum([0] + [panel.height for panel in panels[::columns]]).tolist()
    out = Image.new("RGB", (columns * panels[0].width, tops[-1]), "white")
    for k, panel in enumerate(panels):
        out.paste(panel, (k % columns * panel.width, tops[k // columns]))
    return out

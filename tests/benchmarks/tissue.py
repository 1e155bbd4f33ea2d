"""`gigactf tissue`: its time, the small fragments that it keeps, and thumbnails beside Otsu's threshold.

It leaves a contact sheet of all thumbnails in the work folder, as tissue-sheet.png.
"""

import json
from collections import Counter

import numpy as np
import tifffile
from PIL import Image, ImageDraw

from gigactf.tissue.model import GLASS, TISSUE
from scripts.tissue_model import marks, pictures

STAINED = 0.06  # of `marks.magenta`: three times what the marks ask for, so plainly stain
PANEL, ACROSS = (200, 150), 4


def otsu(picture):
    """What is darker than the grey level that best splits the picture in two."""
    grey = np.asarray(Image.fromarray(picture).convert("L"))
    counts = np.bincount(grey.ravel(), minlength=256) / grey.size
    below, mass = counts.cumsum(), (counts * np.arange(256)).cumsum()
    return grey <= np.argmax((mass[-1] * below - mass) ** 2 / (below * (1 - below) + 1e-12))


def references(path, picture):
    """Masks by name. HistoQC's are its makers'; the others are by the rules of the marks, which suit only H&E."""
    densities = marks.density(picture, marks.glass_colour(picture))
    pen, stained = marks.ink(densities), marks.magenta(densities) > STAINED
    if path.stem.startswith("msk"):
        glass = ~marks.near(marks.mark(path.stem, picture) != GLASS, marks.HALO)
        return {"stained": stained & ~marks.near(pen, marks.HALO), "pen_by_rule": pen, "glass_by_rule": glass}
    if path.stem.startswith("histoqc"):
        mask = np.asarray(Image.open(path.with_stem(f"{path.stem}_mask"))) > 0
        name = "pen_by_histoqc" if "pen" in path.stem else "edge_by_histoqc"
        return {"stained": stained & ~marks.near(pen | mask, marks.HALO), name: mask}
    return {}


def thumbnails(bench):
    """The percentage of each kind of pixel that is called tissue, on the thumbnails that are held out."""
    paths, out = pictures.thumbnails(bench.data), bench.fresh("thumbnails")
    bench.gigactf("tissue", *paths, "-o", out)
    sheet = Image.new("RGB", (ACROSS * 3 * PANEL[0], -(-len(paths) // ACROSS) * PANEL[1]))
    pixels, called, worst = Counter(), {"gigactf": Counter(), "otsu": Counter()}, 100.0
    for number, path in enumerate(paths):
        picture, labels = pictures.read(path), tifffile.imread(out / path.stem / "labels.tif", key=0)
        tissue = np.asarray(Image.fromarray(labels == TISSUE).resize(picture.shape[1::-1], Image.Resampling.NEAREST))
        found, held_out = {"gigactf": tissue, "otsu": otsu(picture)}, path.stem in pictures.HELD_OUT
        x, y = number % ACROSS * 3 * PANEL[0], number // ACROSS * PANEL[1]
        for column, panel in enumerate([picture, *(mask * np.uint8(255) for mask in found.values())]):
            sheet.paste(Image.fromarray(panel).resize(PANEL, Image.Resampling.BOX), (x + column * PANEL[0], y))
        ImageDraw.Draw(sheet).text((x, y), path.stem + " (held out)" * held_out, "red")
        for name, mask in references(path, picture).items() if held_out else ():
            pixels[name] += int(mask.sum())
            for method, own in found.items():
                called[method][name] += int(own[mask].sum())
            if name == "stained":
                worst = min(worst, 100 * float(tissue[mask].mean()))
    sheet.save(bench.work / "tissue-sheet.png")
    shares = {
        method: {name: round(100 * own[name] / pixels[name], 2) for name in pixels} for method, own in called.items()
    }
    return shares | {"stained_in_worst_thumbnail": round(worst, 2)}


def fragments(bench):
    """By diameter: those planted on the collage's glass, those with a quarter of their core kept, and false alarms."""
    out = bench.fresh("fragments")
    bench.gigactf("tissue", bench.image("foci"), "-o", out)
    scale = json.loads((out / "foci" / "summary.json").read_text())["label_scale"]
    tissue, tallies = tifffile.imread(out / "foci" / "labels.tif", key=0) == TISSUE, {}
    for focus in json.loads((bench.work / "foci.foci.json").read_text()):
        if focus["on_glass"]:
            tally = tallies.setdefault(focus["diameter"], Counter())
            tally["planted"] += 1
            for name, offset, half in (("kept", 0, focus["diameter"] / 3), ("false", 400, 40)):
                y, x, r = (round(v / scale) for v in (focus["y"] + offset, focus["x"] + offset, half))
                tally[name] += int(tissue[y - r : y + r, x - r : x + r].mean() >= 0.25)
    return tallies


def speed(bench):
    image = bench.image("slide")
    floor = bench.floor(image)
    runs = [bench.gigactf("tissue", image, "-o", bench.fresh("out")) for _ in range(3)]
    median = sorted(runs, key=lambda run: run.seconds)[1]
    return median.figures() | {"floor": floor, "of_floor": round(median.seconds / floor, 3)}


def run(bench):
    return {"slide": speed(bench), "fragments": fragments(bench), "thumbnails": thumbnails(bench)}

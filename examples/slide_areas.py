"""From QuPath annotations to tables of areas and margins, shapes for QuPath, and tiles for deep learning.

    python examples/slide_areas.py OUT
    python examples/slide_areas.py OUT --slide slide.svs --annotations slide.geojson

With no slide it draws a synthetic one.
"""

import argparse
from pathlib import Path

import gigactf
from gigactf.demo.slide import draw_slide

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("--slide")
parser.add_argument("--annotations")
parser.add_argument("--class", dest="name", help="the class of the margins and the tiles; by default the largest")
arguments = parser.parse_args()
slide, annotations, out = arguments.slide, arguments.annotations, arguments.out
if bool(slide) != bool(annotations):
    parser.error("give both --slide and --annotations, or neither")
if not slide:
    slide, annotations, _ = draw_slide(out / "inputs", side=2048)

model = gigactf.train(slide, annotations)
result = model.label(slide).save(out / "result")
gigactf.export_result(result, out / "labels.geojson")
for row in gigactf.measure(result, path=out / "class-areas.csv"):
    area = f"{row['pixels']:,.0f} px" if row["area_mm2"] is None else f"{row['area_mm2']:.3f} mm2"
    print(f"{row['class']}: {area} in {row['objects']} pieces")

name = arguments.name or max(result.areas(), key=lambda row: row["share"] or 0)["class"]
width = "50um" if result.pixel_size else "100px"
for row in gigactf.measure(result, path=out / "margins.csv", around=name, margin=width, min_area="1000px"):
    if row["zone"].startswith("outer") and row["share"]:
        print(f"{row['class']}: {row['share']:.1%} of the {width} around {name}")
print(gigactf.export_result(result, out / "tiles.h5", tile=128, classes=name).content)
gigactf.export_result(result, out / "points.geojson", sample=300)
print(f"Classify points.geojson in QuPath, then run: gigactf assess {out / 'result'} FILE")

"""From QuPath annotations to a table of areas, and to shapes that QuPath opens.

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

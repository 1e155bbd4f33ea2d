"""Run the code in the manual, page after page, in a folder that holds the files that it names."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import click
import numpy as np
import pyogrio
import pytest
import tifffile
from PIL import Image

from gigactf.cli import cli
from gigactf.demo.slide import draw_slide
from tests.scenes import run

ROOT = Path(__file__).parents[1]
FIRST = [ROOT / "docs" / name for name in ("slides.md", "maps.md")]  # the other pages use what these make
PAGES = [*FIRST, ROOT / "README.md", *(page for page in sorted((ROOT / "docs").glob("*.md")) if page not in FIRST)]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def make_files(here):
    slide = draw_slide(here / "drawn", side=1024)
    for folder in ("slides", "annotations", "."):
        (here / folder).mkdir(exist_ok=True)
    shutil.copy(slide.image, here / "slides" / "slide.svs")
    shutil.copy2(here / "slides" / "slide.svs", here / "slide.svs")
    shutil.copy(slide.annotations, here / "annotations" / "slide.geojson")
    outline = {"type": "Polygon", "coordinates": [[[200, 200], [800, 200], [800, 800], [200, 200]]]}
    (here / "outlines.geojson").write_text(json.dumps(outline))

    _, fields = runpy.run_path(ROOT / "examples" / "mosaic_hectares.py")["make_inputs"](here)
    meta, _, shapes, _ = pyogrio.raw.read(fields)
    numbers = [np.arange(len(shapes), dtype=np.int32)]
    pyogrio.raw.write(here / "parcels.shp", shapes, numbers, ["parcel"], crs=meta["crs"], geometry_type="Polygon")

    make_tiles = runpy.run_path(ROOT / "examples" / "classify_tiles.py")["make_tiles"]
    paths = sorted(make_tiles(here / "grades", 5, 0).glob("*/*"))
    shutil.copytree(make_tiles(here / "held-out", 2, 1) / "rings", here / "new-tiles")
    shutil.copy(paths[0], here / "a.png")
    images = [np.asarray(Image.open(path)) for path in paths]
    return {
        "array": tifffile.imread(slide.image)[:128, :128],
        "images": images,
        "classes": [p.parent.name for p in paths],
    }


def test_the_manuals_code_runs(tmp_path, monkeypatch, briefly):
    names, commands = make_files(tmp_path), 0
    monkeypatch.chdir(tmp_path)
    for page in PAGES:
        for language, code in blocks(page):
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
            for line in re.findall(r"^gigactf (.*)", code, re.M) if language == "sh" else ():
                name, *arguments = shlex.split(line, comments=True)
                if name == "view" or "--scheduler" in arguments:  # these wait; other tests run them
                    cli.get_command(click.Context(cli), name).make_context(name, arguments)
                else:
                    run(name, *arguments)
                commands += 1
    assert commands > 25


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.read_text(encoding="utf-8").startswith("# ")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor

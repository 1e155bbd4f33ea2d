import csv
import re
import runpy
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from rio_cogeo import cog_validate

from gigactf.results.tables import read_csv
from tests.conftest import limit_steps
from tests.scenes import refusal, run

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(monkeypatch, capsys):
    """Run a script as the main program, with a shorter training, and return what it prints."""

    def run_script(name, out):
        limit_steps(monkeypatch, 240)
        monkeypatch.setattr(sys, "argv", [name, str(out)])
        runpy.run_path(EXAMPLES / name, run_name="__main__")
        return capsys.readouterr().out

    return run_script


def test_slide_areas(tmp_path, example):
    assert "Tumour" in example("slide_areas.py", tmp_path)
    with open(tmp_path / "class-areas.csv", encoding="utf-8") as file:
        assert sum(float(row["area_mm2"]) for row in csv.DictReader(file)) == pytest.approx((2048 * 0.0005) ** 2)
    zones = {row["zone"] for row in read_csv(str(tmp_path / "margins.csv")) if int(row["pixels"])}
    assert {"inner 0 to 50um", "outer 0 to 50um"} <= zones
    with h5py.File(tmp_path / "tiles.h5") as file:
        assert len(file["coords"]) > 0


def test_mosaic_hectares(tmp_path, example):
    hectares = [
        float(value) for value in re.findall(r"([\d.]+) ha", example("mosaic_hectares.py", tmp_path).replace(",", ""))
    ]
    assert sum(hectares) == pytest.approx(5120**2 / 1e4, abs=0.2)
    assert min(hectares) > 600
    assert cog_validate(tmp_path / "land-cover.tif")[0]
    changes = [row for row in read_csv(str(tmp_path / "change" / "change.csv")) if row["changed"] == "True"]
    assert [(row["from"], row["to"]) for row in changes if float(row["share"]) > 0.02] == [("forest", "wheat")]


def test_classify_tiles(tmp_path, example):
    assert float(re.search(r"([\d.]+)%", example("classify_tiles.py", tmp_path))[1]) > 90


def test_cluster(tmp_path):
    done = subprocess.run([sys.executable, EXAMPLES / "cluster.py", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("slide-*/summary.json"))) == 3


def test_demo(tmp_path, monkeypatch):
    limit_steps(monkeypatch, 240)
    printed = run("demo", "-o", tmp_path, "--side", 2048).stdout
    assert "synthetic" in printed
    assert float(re.search(r"Accuracy: +([\d.]+)%", printed)[1]) > 90
    assert (tmp_path / "report.html").is_file()


def test_the_demo_replaces_no_file_of_the_users(tmp_path):
    (tmp_path / "synthetic-slide.geojson").write_text("mine")
    assert "not the demo's" in refusal("demo", "-o", tmp_path, "--side", 2048)

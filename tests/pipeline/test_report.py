"""What the table, the report and the terminal say about a folder of results."""

import json
import re
import shutil
from dataclasses import replace
from urllib.parse import unquote, urlsplit

import pytest

from gigactf.errors import StoreError
from gigactf.results import report
from gigactf.results.folder import partial_in_words
from gigactf.results.tables import read_csv
from tests.pipeline.outputs import contents, images_in_table
from tests.scenes import refusal, run

LOOKS = {"region": (0, 0, 100, 100), "depth": 6}


@pytest.mark.parametrize("alone", [False, True])
def test_the_rows_of_an_image_that_has_since_failed_go(model, images, tmp_path, alone):
    out, whole = tmp_path / "out", (images / "b.tif").read_bytes()
    model.label_all(images, out)
    (images / "b.tif").write_text("not an image")
    model.label_all(images / "b.tif" if alone else images, out)
    page = (out / "report.html").read_text()
    assert images_in_table(out) == ["a", "c"] and ">b</h2>" not in page and "b.tif" in page
    model.label_all(images / "a.tif", out)
    assert images_in_table(out) == ["a", "c"]
    (images / "b.tif").write_bytes(whole)
    model.label_all(images / "b.tif", out)
    assert images_in_table(out) == ["a", "b", "c"]


def test_a_mistake_in_the_command_takes_no_rows_away(model_path, images, tmp_path):
    run("label", model_path, images, "-o", out := tmp_path / "out")
    before = (out / "areas.csv").read_bytes()
    run("label", model_path, images, "-o", out, "--region", "900,0,5,5", code=1)
    run("label", model_path, tmp_path / "elsewhere" / "a.tif", "-o", out, code=1)
    assert (out / "areas.csv").read_bytes() == before and not (out / "failures.json").exists()


def test_the_terminal_says_what_the_table_mixes(model, model_path, other_model, images, tmp_path):
    command = "label", model_path, images / "a.tif", "-o", (out := tmp_path / "out")
    assert "areas.csv" not in run(*command).stderr
    other_model.label_all([images / "b.tif", images / "c.tif"], out, depth=6)
    (images / "c.tif").write_text("not an image")
    other_model.label_all(images / "c.tif", out)
    said = run(*command).stderr
    assert "mixes the results of 2 models" in said and f"m{other_model.fingerprint[:8]} (1)" in said
    assert "partial ones (1)" in said and "since failed: c." in said


@pytest.mark.parametrize(
    ("option", "words"), [("--region=0,0,100,100", "region 0,0,100,100"), ("--depth=6", "depth 6")]
)
def test_a_partial_result_says_so(model_path, images, tmp_path, option, words):
    command = "label", model_path, images / "a.tif", "-o", (out := tmp_path / "out")
    assert f"partial: {words}" in run(*command, option).stdout
    assert all(row["partial"].startswith(words) for row in read_csv(str(out / "areas.csv")))
    assert f"Partial result: {words}" in (out / "report.html").read_text()
    assert words in run("measure", out / "a", "-o", tmp_path / "a.csv").stderr
    assert words in run("export", out / "a", "-o", tmp_path / "a.geojson").output
    assert "partial:" not in run(*command).stdout and "Partial" not in (out / "report.html").read_text()
    assert not any(row["partial"] for row in read_csv(str(out / "areas.csv")))


def test_limits_that_leave_nothing_out_are_not_partial(model, images, tmp_path):
    result = model.label(images / "a.tif", region=(0, 0, 999, 999), depth=99).save(tmp_path)
    assert partial_in_words(result.summary) is None


def test_a_partial_run_cannot_claim_a_whole_result(model, images, tmp_path):
    def claim(**look):
        work = model.plan(images / "a.tif", tmp_path, **look)[0].work
        replace(work.folder, partial=True).claim(work.image.name, work.image_fingerprint)

    model.label_all(images / "a.tif", tmp_path, depth=6)
    claim(depth=7)
    model.label_all(images / "a.tif", tmp_path)
    with pytest.raises(StoreError, match="holds a whole result"):
        claim(depth=7)


@pytest.mark.parametrize("look", LOOKS)
def test_a_quick_look_does_not_replace_a_whole_result(model, model_path, images, tmp_path, look):
    command = "label", model_path, images / "a.tif", "-o", (out := tmp_path / "out")
    run(*command)
    before = contents(out / "a"), (out / "areas.csv").read_bytes(), (out / "report.html").read_bytes()
    assert "holds a whole result" in refusal(*command, f"--{look}", str(LOOKS[look]).strip("()"))
    with pytest.raises(StoreError, match="holds a whole result"):
        model.label(images / "a.tif", **{look: LOOKS[look]}).save(out / "a")
    assert (contents(out / "a"), (out / "areas.csv").read_bytes(), (out / "report.html").read_bytes()) == before


def test_the_pages_of_a_large_cohort_are_small_and_show_every_image(model, images, tmp_path):
    model.label_all(images / "a.tif", tmp_path / "one")
    out, summary = tmp_path / "out", json.loads((tmp_path / "one" / "a" / "summary.json").read_text())
    stems = [f"{number} #<b>" for number in range(450)]
    for number, stem in enumerate(stems):
        (out / stem).mkdir(parents=True)
        (out / stem / "overlay.jpg").write_bytes(bytes(50_000))
        (out / stem / "summary.json").write_text(json.dumps(summary | {"mean_confidence": number / 5}))
    report.write(str(out), {f"bad{number}": "damaged " * 100 for number in range(2000)})

    page, shown = out / "report.html", []
    while page:
        text = page.read_text()
        assert len(text) < 2_000_000 and "<b>" not in text
        shown += re.findall(r">(\d+) #&lt;b&gt;</h2>", text)
        links = re.findall(r'(?:src|href)="(?!data:)([^"]*)"', text)
        assert all((page.parent / unquote(urlsplit(link).path)).is_file() for link in links)
        page = (following := re.search(r'href="([^"]*)">Next', text)) and page.parent / following[1]
    assert shown == [str(number) for number in range(450)]

    for stem in stems:
        shutil.rmtree(out / stem)
    model.label_all(images / "a.tif", out)
    assert not (out / "report-pages").exists()

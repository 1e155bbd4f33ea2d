import numpy as np
import openslide
import pytest
import rasterio
import tifffile
import zarr
from ome_zarr_models import v04
from ome_zarr_models.v05.image import Image
from ome_zarr_models.v05.image_label import ImageLabel
from rio_cogeo import cog_validate

import gigactf
from gigactf.export import ome_zarr, tiffs
from gigactf.results.rasters import halve_by_mode
from tests.export.results import PLACES, UTM, make_result, object_sizes, speckled
from tests.scenes import layout, run

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

NAMES = ["a.tif", "a.ome.tif", "a.ome.zarr"]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(ome_zarr, "CHUNK", 256)


def levels(path):
    if path.suffix == ".zarr":
        group = zarr.open_group(path, mode="r")
        return [group[level["path"]][:] for level in group.attrs["ome"]["multiscales"][0]["datasets"]]
    with tifffile.TiffFile(path) as tiff:
        return [level.asarray() for level in tiff.series[0].levels]


@pytest.mark.parametrize("name", NAMES)
def test_levels_are_modes_of_the_labels(tmp_path, name):
    labels = speckled((1290, 301))
    labels[:600] = 2
    run("export", make_result(tmp_path / "r", labels).path, "-o", tmp_path / name)
    found = levels(tmp_path / name)
    assert len(found) == 4
    for level in found:
        np.testing.assert_array_equal(level, labels)
        labels = halve_by_mode(labels, 0)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("scale", "shape"), [(4, (1199, 277)), (3.3, (990, 231)), (0.5, (150, 35)), (8, (2700, 600))])
def test_image_grid(tmp_path, name, scale, shape):
    labels = speckled((300, 70))
    result = make_result(tmp_path / "r", labels, scale=scale, image_shape=shape)
    gigactf.export_result(result, tmp_path / name, image_grid=True)
    for power, level in enumerate(levels(tmp_path / name)):
        rows, columns = (((np.arange(side) + 0.5) * 2**power / scale).astype(int) for side in level.shape)
        under = np.pad(labels, (0, 50))[rows][:, columns]
        assert level.shape == tuple(-(-side // 2**power) for side in shape)
        assert np.mean(level == under) > (0.99999 if 2**power <= max(scale, 1) else 0.6)


@pytest.mark.parametrize("name", NAMES)
def test_confidence_is_averaged_without_no_data(tmp_path, name):
    labels, confidence = np.ones((300, 40)), np.tile([[0, 20], [70, 100]], (150, 20))
    labels[:2, :2] = labels[0, 2] = 0
    result = make_result(tmp_path / "r", labels, confidence=confidence)
    run("export", result.path, "-o", tmp_path / name, "--confidence")
    full, half = levels(tmp_path / name)
    np.testing.assert_array_equal(full, np.where(labels, confidence, 255))
    assert half[0, :3].tolist() == [255, 63, 48]


@pytest.mark.parametrize("name", NAMES)
def test_no_data_alone(tmp_path, name):
    gigactf.export_result(make_result(tmp_path / "r", np.zeros((3, 2))), tmp_path / name, min_area=5)
    assert levels(tmp_path / name)[0].tolist() == [[0, 0]] * 3


@pytest.mark.parametrize(("place", "image_grid"), [(place, place != "south-up") for place in PLACES])
def test_cog_for_qgis(tmp_path, monkeypatch, place, image_grid):
    if place == "rotated":
        monkeypatch.setattr(tiffs, "CLASSIC", 0)
    labels = np.array([65535, 0, 2, 300])[speckled((530, 140))]
    geo, path = PLACES[place], tmp_path / "a.tif"
    result = make_result(tmp_path / "r", labels, {0: "soil", 2: "<b> & c", 300: "forêt"}, geo=geo)
    gigactf.export_result(result, path, image_grid=image_grid)
    assert cog_validate(path, strict=True, quiet=True) == (True, [], [])
    step = 4 if image_grid else 1
    with rasterio.open(path) as cog:
        np.testing.assert_array_equal(cog.read(1)[::step, ::step], labels)
        assert cog.nodata == 65535 and cog.overviews(1)[:2] == [2, 4]
        assert cog.colormap(1)[300][:3] == result.classes[2].colour
        assert cog.tags(1) == {"class_0": "soil", "class_2": "<b> & c", "class_300": "forêt"}
        assert (cog.crs or cog.gcps[1]) == rasterio.CRS.from_wkt(UTM)
        if geo.transform:
            assert list(cog.transform)[:6] == list(np.multiply(geo.transform, [4 / step, 4 / step, 1] * 2))
        else:
            assert [(p.row, p.col, p.x, p.y, p.z) for p in cog.gcps[0]] == list(geo.gcps)
    names = "<Category>soil</Category><Category></Category><Category>&lt;b&gt; &amp; c</Category>"
    assert f"<CategoryNames>{names}" in (tmp_path / "a.tif.aux.xml").read_text("utf-8")
    gigactf.export_result(result, path, confidence=True)
    assert not (tmp_path / "a.tif.aux.xml").exists()


def test_openslide_reads_every_level_of_the_tif(tmp_path):
    result = make_result(tmp_path / "r", np.pad(np.full((300, 300), 3), (300, 0)))
    gigactf.export_result(result, tmp_path / "a.tif")
    with openslide.OpenSlide(tmp_path / "a.tif") as slide:
        assert slide.level_dimensions == ((600, 600), (300, 300), (150, 150))
        for level in range(3):
            assert slide.read_region((400, 400), level, (1, 1)).getpixel((0, 0))[:3] == result.classes[2].colour


def test_ome_tiff_has_sub_levels_and_a_pixel_size(tmp_path):
    result = make_result(tmp_path / "r", layout((600, 300)), {1: "a", 2: "µ < b", 3: "c"}, pixel_size=5e-7)
    gigactf.export_result(result, tmp_path / "a.ome.tif")
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as tiff:
        assert len(tiff.pages) == 1 and len(tiff.pages.first.subifds) == 2
        assert all(all(level.keyframe.databytecounts) for level in tiff.series[0].levels)
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (pixels["SizeX"], pixels["SizeY"], pixels["PhysicalSizeX"]) == (300, 600, 2)
        assert "µ &lt; b" in tiff.ome_metadata


@pytest.mark.parametrize("confidence", [False, True])
def test_ome_zarr_is_valid(tmp_path, confidence):
    result = make_result(tmp_path / "r", layout((300, 200)), pixel_size=5e-7)
    gigactf.export_result(result, tmp_path / "a.ome.zarr", confidence=confidence)
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="r")
    (Image if confidence else ImageLabel).from_zarr(group)
    ome = group.attrs["ome"]
    assert group["1"].metadata.dimension_names == ("y", "x") and ome["version"] == "0.5"
    assert ome["multiscales"][0]["datasets"][1]["coordinateTransformations"] == [
        {"type": "scale", "scale": [4, 4]},
        {"type": "translation", "translation": [1.75, 1.75]},
    ]
    assert confidence or ome["image-label"]["properties"][2] == {"label-value": 3, "name": "tumour"}
    assert gigactf.open_image(tmp_path / "a.ome.zarr").info.pixel_size == 2e-6


@pytest.mark.parametrize("top", [3, 300])
def test_ome_zarr_for_qupath(tmp_path, top):
    labels, path = np.array([0, 1, 2, top])[speckled((300, 530))], tmp_path / "a.ome.zarr"
    result = make_result(tmp_path / "r", labels, {1: "a", 2: "b", top: "c"}, pixel_size=5e-7)
    run("export", result.path, "-o", path, "--ome-version", "0.4")
    group = zarr.open_group(path, mode="r", zarr_format=2)
    assert v04.ImageLabel.from_zarr(group).attributes.multiscales[0].version == "0.4"
    assert group.attrs["image-label"]["version"] == "0.4" and (path / "0" / "1" / "2").is_file()
    np.testing.assert_array_equal(group["0"][:], labels)
    np.testing.assert_array_equal(group["1"][:], halve_by_mode(labels, 0))
    assert gigactf.open_image(path).info.pixel_size == 2e-6


def test_rasters_take_min_area_and_classes(tmp_path):
    labels = speckled((300, 70))
    gigactf.export_result(make_result(tmp_path / "r", labels), tmp_path / "a.tif", min_area=160, classes="tumour")
    found = levels(tmp_path / "a.tif")[0]
    assert set(np.unique(found)) == {0, 3} and object_sizes(found, 3).min() >= 10 > object_sizes(labels, 3).min()
    assert np.mean((found == 3) == (labels == 3)) > 0.9


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("scanned", [None, (65, 131, 186, 221)])
def test_a_slides_rasters_cover_its_scanned_area(tmp_path, name, scanned):
    labels, path = speckled(), tmp_path / name
    result = make_result(tmp_path / "r", labels, confidence=labels * 10, origin=(65, 131), scanned=scanned)
    height, width = (121, 90) if scanned else (135, 149)
    pixels = labels.repeat(4, 0).repeat(4, 1)[65:, 131:]
    assert "scanned area" in run("export", result.path, "-o", path, "--image-grid").stdout
    np.testing.assert_array_equal(levels(path)[0], pixels[:height, :width])

    run("export", result.path, "-o", path, "--confidence")
    middles = np.pad(pixels, (0, 4))[2 : height + 5 : 4, 2 : width + 5 : 4][: -(-height // 4), : -(-width // 4)]
    np.testing.assert_array_equal(levels(path)[0], np.where(middles, middles * 10, 255))

    assert "scanned area" not in run("export", result.path, "-o", path, "--canvas").stdout
    np.testing.assert_array_equal(levels(path)[0], labels)

"""Sentinel-2 and Landsat folders, and STAC items."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest

from gigactf.errors import ImageError
from gigactf.sources import find_images, open_image
from tests.sources.products import CLOUD, RESOLUTIONS, sentinel_reflectance, write_item, write_landsat, write_safe
from tests.sources.test_gaps import with_gaps
from tests.sources.writers import noise, write_raster, write_vrt

COG = "image/tiff; application=geotiff; profile=cloud-optimized"
NOWHERE = np.s_[:0]


def assert_values(source, expected):
    np.testing.assert_allclose(with_gaps(source), expected, rtol=1e-6, atol=1e-6)


def says(source, words):
    return any(words in note for note in source.info.notes)


@pytest.mark.parametrize(("level", "offset"), [("L2A", -1000), ("L2A", 0), ("L1C", -1000)])
def test_a_safe_folder_is_reflectance_on_the_finest_grid(tmp_path, level, offset):
    folder, _ = write_safe(tmp_path / "S2C_T33UWP.SAFE", offset, level=level)
    source = open_image(folder)
    assert (source.stem, source.info.band_names, source.info.pixel_size) == ("S2C_T33UWP", tuple(RESOLUTIONS), 10)
    assert_values(source, sentinel_reflectance(offset, CLOUD if level == "L2A" else NOWHERE))
    assert says(source, "left out: TCI") and says(source, "SCL is 0, 1, 3" if level == "L2A" else "cloud is not masked")
    assert find_images(tmp_path) == [str(folder)]
    assert open_image(folder / f"MTD_MSI{level}.xml").stem == source.stem


def test_cloud_can_be_kept_or_chosen(tmp_path):
    folder, _ = write_safe(tmp_path / "a.SAFE")
    for cloud in ("none", "SCL=3,8"):
        assert_values(open_image(folder, cloud=cloud), sentinel_reflectance(-1000, NOWHERE))


def test_cloud_makes_gaps_in_its_own_date_only(tmp_path):
    june, _ = write_safe(tmp_path / "june.SAFE", 0)
    july, _ = write_safe(tmp_path / "july.SAFE", -1000, np.s_[6:20])
    source = open_image(june, stack=[july])
    assert_values(source, np.dstack([sentinel_reflectance(0), sentinel_reflectance(-1000, np.s_[6:20])]))
    assert source.info.band_names[5:8] == ("B11", "B01 (2)", "B02 (2)")
    assert pickle.loads(pickle.dumps(source)).fingerprint() == source.fingerprint()


def test_products_side_by_side_are_a_mosaic(tmp_path):
    write_safe(tmp_path / "east.SAFE", -1000, left=48)
    write_safe(tmp_path / "west.SAFE", 0)
    assert_values(open_image(tmp_path, mosaic=True), np.hstack([sentinel_reflectance(0), sentinel_reflectance(-1000)]))


def test_a_products_fingerprint_follows_its_files_and_calibration(tmp_path):
    folder, files = write_safe(tmp_path / "a.SAFE")
    prints = [open_image(folder).fingerprint()]
    assert open_image(shutil.copytree(folder, tmp_path / "b.SAFE")).fingerprint() == prints[0]
    os.utime(files["SCL", 20], (0, 0))
    prints.append(open_image(folder).fingerprint())
    metadata = folder / "MTD_MSIL2A.xml"
    metadata.write_text(metadata.read_text().replace("-1000", "-2000"))
    assert len({*prints, open_image(folder).fingerprint()}) == 3


def test_a_product_that_was_fetched_in_part(tmp_path):
    folder, files = write_safe(tmp_path / "a.SAFE")
    files["B01", 60].unlink()
    source = open_image(folder)
    assert source.info.band_names[0] == "B02" and says(source, "lacks the files of B01")
    shutil.rmtree(folder / "GRANULE")
    with pytest.raises(ImageError, match=r"a\.SAFE.*none of the bands"):
        open_image(folder)


def test_metadata_opens_nothing_outside_its_folder_and_no_vrt(tmp_path):
    folder, files = write_safe(tmp_path / "a.SAFE")
    write_vrt(files["B02", 10], (48, 48), {})
    with pytest.raises(ImageError, match=r"B02_10m\.jp2.*must be a TIFF or JPEG 2000"):
        open_image(folder)
    metadata = folder / "MTD_MSIL2A.xml"
    metadata.write_text(metadata.read_text().replace("GRANULE/", "../"))
    with pytest.raises(ImageError, match="outside its folder"):
        open_image(folder)


def test_an_archive_is_to_be_unpacked(tmp_path):
    folder, _ = write_safe(tmp_path / "a.SAFE")
    with pytest.raises(ImageError, match=r"a\.SAFE\.zip.*unpack it"):
        open_image(shutil.make_archive(folder, "zip", folder))


@pytest.mark.parametrize(
    ("level", "sensor", "names", "values"),
    [
        ("L2SP", "OLI_TIRS", ("green", "red", "lwir11"), (0.075, 0.35, 285.7208)),
        ("L2SP", "ETM", ("red", "nir08", "lwir"), (0.075, 0.35, 285.7208)),
        ("L1TP", "OLI_TIRS", ("green", "red", "lwir11"), (0.2, 0.6, 12.1)),
    ],
)
def test_a_landsat_folder(tmp_path, level, sensor, names, values):
    source = open_image(write_landsat(tmp_path / "scene", level, sensor))
    expected = np.full((8, 8, 3), values)
    expected[:5] = np.nan  # bit 5 is snow
    assert_values(source, expected)
    assert source.info.band_names == names and says(source, "left out: QA_RADSAT")


def test_two_landsat_scenes_in_one_folder(tmp_path):
    folder = write_landsat(tmp_path / "both")
    shutil.copytree(write_landsat(tmp_path / "other", "L1TP"), folder, dirs_exist_ok=True)
    with pytest.raises(ImageError, match=r"2 scenes.*_MTL\.txt"):
        open_image(folder)
    assert open_image(next(folder.glob("*L2SP*_MTL.txt"))).info.format == "Landsat L2SP"


def sentinel_item(tmp_path, style):
    """As three catalogues describe one scene."""
    _, files = write_safe(tmp_path / "a.SAFE", ending="tif")
    common = {"B01": "coastal", "B02": "blue", "B03": "green", "B04": "red", "B8A": "nir08", "B11": "swir16"}
    assets, properties = {"thumbnail": {"href": "gone.jpg", "type": "image/jpeg"}}, {"platform": "sentinel-2c"}
    for (layer, metres), path in sorted(files.items(), reverse=True):
        asset = {"href": os.path.relpath(path, tmp_path), "type": COG, "gsd": metres, "roles": ["data"]}
        if style == "version 1.1":
            assets[f"{layer}_{metres}m"] = asset | {"raster:scale": 1e-4, "raster:offset": -0.1, "nodata": 0}
        elif (layer, metres) == ("B02", 20):
            continue
        elif style == "no calibration":
            assets[layer], properties["s2:processing_baseline"] = asset, "05.11"
        else:
            key = common.get(layer, layer.lower())
            assets[f"{key}-jp2"] = asset | {"href": "gone.jp2", "type": "image/jp2"}
            assets[key] = asset | {"raster:bands": [{"nodata": 0, "scale": 1e-4, "offset": -0.1}]}
            properties["earthsearch:boa_offset_applied"] = style == "offset applied"
    return write_item(tmp_path / "item.json", assets, **properties)


@pytest.mark.parametrize("style", ["version 1.1", "no calibration", "common names", "offset applied"])
def test_a_stac_item_is_read_as_its_folder_is(tmp_path, style):
    source = open_image(sentinel_item(tmp_path, style))
    assert source.info.band_names == tuple(RESOLUTIONS) and says(source, "left out")
    assert_values(source, sentinel_reflectance(0 if style == "offset applied" else -1000))


def test_a_landsat_item_without_calibration(tmp_path):
    folder = write_landsat(tmp_path / "scene")
    assets = {
        key: {"href": next(folder.glob(f"*_{name}.TIF")).name, "type": COG}
        | ({"eo:bands": [{}]} if "_B" in name else {})
        for key, name in {
            "green": "SR_B3",
            "red": "SR_B4",
            "lwir11": "ST_B10",
            "qa_pixel": "QA_PIXEL",
            "qa_radsat": "QA_RADSAT",
        }.items()
    }
    item = write_item(folder / "a.json", assets, **{"landsat:correction": "L2SP", "landsat:collection_number": "02"})
    assert open_image(item).info.band_names == open_image(folder).info.band_names
    assert_values(open_image(item), with_gaps(open_image(folder)))


def test_an_item_of_any_other_kind_gives_its_data(tmp_path):
    data = noise(8, 8, 4)
    write_raster(tmp_path / "a.tif", data, photometric="rgb", alpha="yes")
    bands = [{"name": name} for name in ("Red", "Green", "Blue", "NIR")]
    assets = {"image": {"href": "./a.tif", "eo:bands": bands}, "look": {"href": "b.tif", "roles": ["overview"]}}
    source = open_image(write_item(tmp_path / "a.json", assets))
    assert source.info.band_names == ("Red", "Green", "Blue", "NIR")
    assert_values(source, data)


@pytest.mark.parametrize("content", ["[1]", "{", json.dumps({"type": "FeatureCollection", "features": []})])
def test_json_that_is_no_item(tmp_path, content):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(ImageError, match=r"a\.json.*nor one STAC item"):
        open_image(tmp_path / "a.json")

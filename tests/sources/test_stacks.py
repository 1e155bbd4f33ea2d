"""Images on different grids as the bands of one, and quality bands."""

import json
import os
import shutil

import numpy as np
import pytest
from pyproj import Transformer
from rasterio import Affine

from gigactf.errors import GigactfError, ImageError
from gigactf.sources import BandChoice, open_image, pick_bands, warped
from tests.scenes import run
from tests.sources.test_band_files import named
from tests.sources.test_gaps import with_gaps
from tests.sources.writers import UTM, noise, shifted, write_raster, write_tiff


def slope(east, north):
    """Rises by 1 with each 10 m pixel to the east, and by 2 to the south."""
    return (east - 500_000) / 10 + (4_000_000 - north) / 5


def centres(transform, shape):
    rows, columns = np.indices(shape) + 0.5
    return np.tensordot(np.reshape(transform, (3, 3))[:2], [columns, rows, np.ones(shape)], 1)


def write_slope(path, shape, transform, crs=UTM["crs"], **options):
    heights = slope(*Transformer.from_crs(crs, UTM["crs"], always_xy=True).transform(*centres(transform, shape)))
    return write_raster(path, heights[..., None].astype("float32"), transform=transform, crs=crs, **options)


GRIDS = {
    "degrees": ((90, 320), Affine(3e-4, 0, 14.99, 0, -3e-4, 36.15), "EPSG:4326"),
    "coarser": ((30, 220), shifted(-7.5, -8.2, 3)["transform"], UTM["crs"]),
    "finer": ((220, 2500), shifted(-3, -3, 0.25)["transform"], UTM["crs"]),
    "shifted": ((60, 620), shifted(-3, -5)["transform"], UTM["crs"]),
}


@pytest.mark.parametrize("grid", GRIDS)
def test_a_dem_on_another_grid_becomes_a_band(tmp_path, monkeypatch, grid):
    monkeypatch.setattr(warped, "MAX_BLOCK_BYTES", 1 << 20)  # so that the finer one is read in pieces
    data = noise(40, 600, dtype="uint16")
    image = write_raster(tmp_path / "a.tif", data, lambda dataset: dataset.build_overviews([2]))
    source = open_image(image, stack=write_slope(tmp_path / "dem.tif", *GRIDS[grid]))
    assert source.info.geo == open_image(image).info.geo and source.info.bands[3] == "dem"
    assert any("resampled" in note for note in source.info.notes) == (grid != "shifted")
    np.testing.assert_array_equal(with_gaps(source)[..., :3], data)
    for level, (shape, scale, _) in enumerate(source.info.levels):
        expected = slope(*centres(shifted(0, 0, scale[0])["transform"], shape))
        np.testing.assert_allclose(with_gaps(source, level)[..., 3], expected, atol=0.3)
    assert level == 1


@pytest.mark.parametrize("offset", [20, 20.25])
def test_what_a_layer_lacks_is_a_gap_in_its_bands(tmp_path, offset):
    radar = np.full((40, 60, 2), 5, "int16")
    radar[:10, :, 0] = -1
    first = write_raster(tmp_path / "a.tif", noise(40, 60))
    source = open_image(first, stack=[write_raster(tmp_path / "b.tif", radar, nodata=-1, **shifted(0, offset))])
    expected = np.full((40, 60, 2), 5.0)
    expected[:, :20] = expected[:10, :, 0] = np.nan
    np.testing.assert_array_equal(with_gaps(source)[..., 3:], expected)
    assert any("b.tif: it covers only part of a.tif" in note for note in source.info.notes)


def test_radar_fills_in_for_the_first_image_and_a_dem_does_not(tmp_path):
    data = noise(8, 8)
    data[:3] = 0
    first = write_raster(tmp_path / "a.tif", data, nodata=0)
    for bands, is_filled in ((1, False), (2, True)):
        other = write_raster(tmp_path / f"{bands}.tif", noise(8, 8, bands))
        assert np.isfinite(with_gaps(open_image(first, stack=other))[:3]).any() == is_filled


def test_plain_pictures_of_one_size_are_stacked_and_others_are_refused(tmp_path):
    first, second = (write_tiff(tmp_path / f"{seed}.tif", noise(8, 9, seed=seed)) for seed in (0, 1))
    np.testing.assert_array_equal(with_gaps(open_image(first, stack=second))[..., 3:], noise(8, 9, seed=1))
    placed = write_raster(tmp_path / "a.tif", noise(8, 9))
    with pytest.raises(ImageError, match=r"1\.tif: it has no CRS"):
        open_image(placed, stack=second)
    with pytest.raises(ImageError, match=r"far\.tif: it lies outside"):
        open_image(placed, stack=write_raster(tmp_path / "far.tif", noise(8, 9), **shifted(0, 9)))
    with pytest.raises(ImageError, match=r"gone\.tif: no such file"):
        open_image(placed, stack=tmp_path / "gone.tif")


def test_a_stack_is_known_by_its_files_and_not_by_their_names(tmp_path):
    (tmp_path / "here" / "dem").mkdir(parents=True)
    named(tmp_path / "here" / "a.tif", noise(8, 8, 2), ("B2", "B3"))
    for x in (0, 4):
        write_raster(tmp_path / "here" / "dem" / f"{x}.tif", noise(8, 4, 1), **shifted(0, x))
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    (tmp_path / "there" / "dem").rename(tmp_path / "there" / "heights")
    here = open_image(tmp_path / "here" / "a.tif", stack=tmp_path / "here" / "dem")
    there = open_image(tmp_path / "there" / "a.tif", stack=tmp_path / "there" / "heights")
    assert pick_bands(there, BandChoice.of(here)) is there
    assert (
        here.fingerprint() == there.fingerprint() == open_image(**json.loads(json.dumps(here.recipe()))).fingerprint()
    )
    os.utime(tmp_path / "here" / "dem" / "4.tif", (0, 0))
    assert here.fingerprint() != there.fingerprint()


@pytest.mark.parametrize(
    ("name", "cloud", "hidden"),
    [("SCL", "scl", [0, 1, 3, 8, 9, 10]), ("mask", "mask", range(1, 12)), ("mask", "mask = 2, 4", [2, 4])],
)
def test_each_date_of_a_file_has_its_quality_band(tmp_path, name, cloud, hidden):
    data = noise(12, 12, 6, "uint16")
    data[..., 1], data[..., 4] = np.indices((12, 12))
    source = open_image(named(tmp_path / "a.tif", data, ("B2", name, "B3") * 2), cloud=cloud)
    expected = data[..., [0, 2, 3, 5]].astype(float)
    expected[hidden, :, :2] = expected[:, hidden, 2:] = np.nan
    np.testing.assert_array_equal(with_gaps(source), expected)


def test_a_file_of_quality_masks_the_one_before_it(tmp_path):
    files, expected = [], np.dstack([noise(8, 8, 2, seed=seed) for seed in (0, 1)]).astype(float)
    for n, date in enumerate(("june", "july")):
        mask = np.zeros((4, 4, 1), "uint8")
        mask[n], expected[2 * n : 2 * n + 2, :, 2 * n : 2 * n + 2] = 1, np.nan
        files.append(write_raster(tmp_path / f"{date}.tif", noise(8, 8, 2, seed=n)))
        files.append(write_raster(tmp_path / f"{date}_cloud.tif", mask, nodata=0, **shifted(0, 0, 2)))
    np.testing.assert_array_equal(with_gaps(open_image(files[0], stack=files[1:], cloud="*_cloud")), expected)
    options = [word for file in files[1:] for word in ("--stack", file)]
    assert len(json.loads(run("info", files[0], *options, "--cloud", "*_cloud", "--json").stdout)["bands"]) == 4
    with pytest.raises(ImageError, match="masks the one before it"):
        open_image(files[1], stack=files[0], cloud="*_cloud")


def test_a_quality_band_that_is_not_there_or_not_by_date(tmp_path):
    path = named(tmp_path / "a.tif", noise(8, 8, 4), ("B2", "B2", "SCL", "SCL"))
    for cloud, cause in (("QA", "no band is called QA.*B2, SCL"), ("SCL", "date by date"), ("SCL=x", "no quality")):
        with pytest.raises(GigactfError, match=cause):
            open_image(path, cloud=cloud)
    assert len(open_image(path, cloud=4).info.bands) == 3

import h5py
import numpy as np
import openslide
import pytest
import shapely

import gigactf
from gigactf.results.tables import read_csv
from tests.export.results import make_result, slow_cover, speckled
from tests.scenes import COLOURS, NAMES, layout, run, write_slide
from tests.sources.slide_writers import write_scn


def read_h5(path):
    with h5py.File(path) as file:
        assert file["coords"].dtype == np.int64
        return file["coords"][:], dict(file["coords"].attrs)


def tumour_seen(slide, corners, level, size):
    with openslide.OpenSlide(slide) as reader:
        tiles = [np.asarray(reader.read_region(corner, level, (size, size)))[..., :3] for corner in corners.tolist()]
    return np.array([(tile == COLOURS[3]).all(-1).mean() for tile in tiles])


@pytest.mark.parametrize(
    ("scale", "tile", "overlap", "least"), [(4, 20, 0, 0.5), (3.3, 17, 6, 0.3), (16, 10, 0, 0), (0.7, 3, 1, 1)]
)
def test_shares_are_exact(tmp_path, scale, tile, overlap, least):
    labels = speckled((36, 20) if scale < 16 else (5, 6), noise=0.02 if least else 1)
    result = make_result(tmp_path / "r", labels, scale=scale, origin=(3, 5))
    gigactf.export_result(
        result, tmp_path / "a.csv", tile=tile, overlap=overlap, min_share=least, classes=[2, "Tumour"]
    )
    expected = {}
    for y in range(3, result.image_shape[0] - tile + 1, tile - overlap):
        for x in range(5, result.image_shape[1] - tile + 1, tile - overlap):
            share = slow_cover(shapely.box(x, y, x + tile, y + tile), labels.shape, scale)[labels > 1].sum() / tile**2
            if share >= max(least - 1e-9, 1e-9):
                expected[x, y] = share
    found = {(int(row["x"]), int(row["y"])): float(row["share"]) for row in read_csv(str(tmp_path / "a.csv"))}
    assert expected and found == pytest.approx(expected, abs=1e-6)


def test_tiles_of_a_slide_with_scan_bounds_show_their_class(tmp_path):
    labels = layout((96, 128), 0, 30)
    slide = write_scn(tmp_path / "a.scn", COLOURS[labels].astype(np.uint8).repeat(4, 0).repeat(4, 1), 200, 72)
    image = gigactf.open_image(slide)
    facts = {"origin": image.info.origin, "pixel_size": image.info.pixel_size, "source": image.recipe()}
    result = make_result(tmp_path / "a", np.pad(labels, ((50, 0), (18, 0))), image_shape=image.shape, **facts)
    run("export", result.path, "-o", tmp_path / "a.h5", "--tile", 32, "--class", "tumour", "--min-share", 0.75)
    corners, attributes = read_h5(tmp_path / "a.h5")
    everywhere = np.array([(x, y) for y in range(200, 584, 32) for x in range(72, 584, 32)])
    assert len(corners) > 10 and corners.tolist() == everywhere[tumour_seen(slide, everywhere, 0, 32) >= 0.75].tolist()
    assert attributes == {
        **{"name": "a", "patch_size": 32, "patch_size_level0": 32, "patch_level": 0, "overlap": 0},
        **{"level0_magnification": 20, "target_magnification": 20, "level0_width": 584, "level0_height": 584},
    }


@pytest.mark.parametrize(
    ("options", "side", "size", "level", "target"),
    [
        ("--scale 10x", 64, 16, 1, 10),
        ("--scale 20X", 32, 16, None, 20),
        ("--scale 20x --clam", 32, 32, 0, 40),
        ("--scale 5x --clam", 128, 32, 1, 10),
        ("--scale 0.75um", 48, 16, None, 40 / 3),
    ],
)
def test_tiles_at_another_magnification(tmp_path, options, side, size, level, target):
    labels = layout((160, 192), 0, 80)
    slide = write_slide(tmp_path / "a.tif", COLOURS[labels].astype(np.uint8).repeat(4, 0).repeat(4, 1), microns=0.252)
    result = make_result(tmp_path / "a", labels, pixel_size=2.52e-7, source={"image": str(slide)})
    command = "export", result.path, "-o", tmp_path / "a.h5", "--tile", 16, "--overlap", 4, "--class", "tumour"
    said = run(*command, "--min-share", 1, *options.split()).stdout
    corners, found = read_h5(tmp_path / "a.h5")
    assert (found["patch_size_level0"], found["patch_size"], found.get("patch_level")) == (side, size, level)
    assert (found["level0_magnification"], found["target_magnification"]) == (40, pytest.approx(target))
    assert len(corners) > 1 and not (corners % (side * 3 // 4)).any() and found["overlap"] == size // 4
    assert (tumour_seen(slide, corners, 0, side) == 1).all()
    assert "--clam" in said if level is None else (tumour_seen(slide, corners, level, size) == 1).all()


def test_tiles_leave_out_glass_unasked_and_may_be_none(tmp_path):
    result = make_result(tmp_path / "r", np.repeat([[1, 2]], 4, 0).repeat(4, 1), NAMES | {1: "Glass*"})
    assert "no known magnification" in run("export", result.path, "-o", tmp_path / "a.h5", "--tile", 16).stdout
    corners, found = read_h5(tmp_path / "a.h5")
    assert corners.tolist() == [[16, 0]] and "level0_magnification" not in found
    assert "No tile" in run("export", result.path, "-o", tmp_path / "a.h5", "--tile", 16, "--class", 3).stdout
    assert read_h5(tmp_path / "a.h5")[0].shape == (0, 2)

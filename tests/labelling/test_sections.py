"""Labels are the same however they are come by, though nodes see their neighbours across sections."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
import tifffile

from gigactf.grid import Window
from gigactf.results.folder import PLANES
from gigactf.smemm.automaton import EFFORTS
from tests.scenes import deepened, masked, paint, scene, whole, write_slide


def picture(shape, leaf):
    """Plain areas, where the descent stops, between borders; and a band of two classes mixed, where it is unsure."""
    image, truth = scene(shape, 1, 25 * leaf)
    band = np.add.outer(*map(np.arange, shape)) // (50 * leaf) % 3 == 2
    return np.where((band & (truth > 1))[..., None], image // 2 + paint(truth % 3 + 1) // 2, image)


def holes(shape, leaf):
    """Which pixels are valid: not those of some blobs, of a thin line, or of one in a thousand in a corner."""
    valid = scene(shape, 9, 10 * leaf)[1] > 1
    valid[len(valid) // 2] = False
    valid[: shape[0] // 3, : shape[1] // 3].flat[::997] = False
    return valid


def write_geotiff(path, image, valid):
    """With no-data, and overviews."""
    size = {"height": len(image), "width": image.shape[1], "count": 3, "dtype": "uint8"}
    placement = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 4e6)}
    with rasterio.open(path, "w", "GTiff", nodata=0, tiled=True, **size, **placement) as file:
        file.write((np.maximum(image, 1) * valid[..., None]).transpose(2, 0, 1))
        file.build_overviews([2, 4, 8], rasterio.enums.Resampling.average)
    return path


CASES = [
    (16, (301, 4503), "pyramid"),
    (16, (4402, 270), "masked"),
    (16, (203, 5801), "inexact pyramid"),
    (8, (2301, 333), "geotiff"),
    (8, (3003, 201), "inexact strips"),
    (8, (150, 4503), "coarser flat"),
    (8, (133, 2203), "deep masked"),
    (1, (301, 530), "masked"),
    (1, (403, 722), "inexact pyramid"),
]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]} {case[2]}")
def case(request, model_of_leaf, tmp_path_factory):
    """A model, an image of several sections, and for each effort the planes of a lazy result with no index."""
    (leaf, shape, form), path = request.param, tmp_path_factory.mktemp("case") / "a.tif"
    model, image = model_of_leaf(leaf, True) if "deep" in form else model_of_leaf(leaf), picture(shape, leaf)
    if "masked" in form:
        image = masked(deepened(image) if "deep" in form else image, holes(shape, leaf))
    elif form == "geotiff":
        image = write_geotiff(path, image, holes(shape, leaf))
    elif "strips" in form:
        resolution = {"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER"}
        tifffile.imwrite(path, image, rowsperstrip=7, compression="zstd", metadata=None, **resolution)
        image = path
    else:
        image = write_slide(path, image, (1, 4, 16) if "pyramid" in form else (1,))
    if "inexact" in form:
        model = replace(model, input_spec=model.input_spec._replace(pixel_size=1.37 * 0.5e-6))
    model = replace(model, coarsening=2 if "coarser" in form else 1)
    return model, image, {effort: planes(model.label(image, effort=effort)) for effort in EFFORTS}


def planes(result):
    return np.stack([whole(result, plane) for plane in PLANES])


def test_at_every_effort_the_labels_are_the_exhaustive_ones_for_any_block_and_workers(case, tmp_path):
    model, image, expected = case
    for effort, block, workers in zip(EFFORTS, (1, 10_000, None), (3, 2, 1), strict=True):
        np.testing.assert_array_equal(whole(model.label(image, effort=effort, exhaustive=True)), expected[effort][0])
        saved = model.label(image, effort=effort, block=block).save(tmp_path, workers=workers)
        np.testing.assert_array_equal(planes(saved), expected[effort])
    assert len(np.unique(expected["fast"][2])) > 2, "nothing stopped short"
    assert (expected["fast"] != expected["thorough"]).any()


def test_an_index_changes_no_label_and_once_complete_spares_all_decoding(case, tmp_path, decoded):
    model, image, expected = case
    store = tmp_path / "index"
    np.testing.assert_array_equal(whole(model.label(image, index=store)), expected["balanced"][0])
    assert not store.exists()
    model.label(image, effort="fast", index=store, region=(0, 0, 40, 40)).save(tmp_path / "corner")
    for effort in EFFORTS:  # each finds the chunks of the one before
        saved = model.label(image, effort=effort, index=store).save(tmp_path / effort, workers=2)
        np.testing.assert_array_equal(planes(saved), expected[effort])
    decoded.clear()
    assert model.label(image, effort="thorough", index=store).save(tmp_path / "again").summary["pixels_decoded"] == 0
    model.index(image, store)
    decoded.clear()
    full = model.label(image, index=store, exhaustive=True, block=10_000).save(tmp_path / "full")
    np.testing.assert_array_equal(whole(full), expected["balanced"][0])
    np.testing.assert_array_equal(whole(model.label(image, effort="thorough", index=store)), expected["thorough"][0])
    assert full.summary["pixels_decoded"] == 0 and not decoded


def test_a_region_or_a_lazy_window_has_the_labels_of_the_whole(case, tmp_path):
    """It crosses a section's edge, and cuts leaves."""
    model, image, expected = case
    lazy, expected = model.label(image), expected["balanced"]
    sides = zip(lazy.chunks, lazy.shape, strict=True)
    rows, columns = ((edge - 13, edge + 6) if edge < side else (5, 18) for edge, side in sides)
    window = Window(rows[0], columns[0], rows[1], columns[1])
    np.testing.assert_array_equal(lazy.read(window), expected[0][window.slices])
    y0, x0, y1, x1 = (np.array(window) * lazy.label_scale + [0.99, 0.99, 0, 0]).astype(int).tolist()
    found = planes(model.label(image, region=(x0, y0, x1 - x0, y1 - y0)).save(tmp_path))
    np.testing.assert_array_equal(found[:, *window.slices], expected[:, *window.slices])
    found[:, *window.slices] = 0
    assert not found.any()


@pytest.mark.parametrize("leaf", [1, 8, 16])
@pytest.mark.parametrize("cut", [0, 3], ids=["whole labels", "labels cut by the edge"])
def test_areas_count_valid_pixels_exactly(model_of_leaf, leaf, cut):
    model, shape = model_of_leaf(leaf), (20 * leaf + 32 - cut, 272 * leaf - cut)
    valid, side = holes(shape, leaf), model.tree.label_side
    for effort in ("fast", "thorough"):
        result = model.label(masked(picture(shape, leaf), valid), effort=effort)
        given = whole(result).repeat(side, 0).repeat(side, 1)[: shape[0], : shape[1]]
        assert given[valid].all()
        found = [row["pixels"] for row in result.areas()]
        assert abs(sum(found) - valid.sum()) <= (side > 1)  # each class is rounded
        # A leaf's labels share its gaps evenly, so gaps under two classes in one leaf may go to the wrong one.
        rows, columns = np.nonzero((given > 0) & ~valid)
        gaps = np.zeros((*Window.of(shape).reduced(leaf).shape, 4), int)
        np.add.at(gaps, (rows // leaf, columns // leaf, given[rows, columns]), 1)
        unsure = gaps[np.count_nonzero(gaps, axis=2) > 1].sum()
        assert np.abs(found - np.bincount(given[valid])[1:]).max() <= unsure


def test_the_areas_of_a_region_count_only_its_own_gaps(model_of_leaf):
    valid = np.ones((256, 256), bool)
    valid[::2, :100] = False
    result = model_of_leaf(16).label(masked(scene((256, 256))[0], valid), region=(12, 12, 200, 200))
    assert sum(row["pixels"] for row in result.areas()) == valid[12:212, 12:212].sum()


@pytest.mark.parametrize("leaf", [1, 8, 16])
@pytest.mark.parametrize("turned", [False, True])
def test_no_step_shows_at_the_edge_of_a_section(model_of_leaf, leaf, turned):
    """Beside it, the labels are those of a picture that is shifted by half a section, and not those of two halves."""
    model, edge = model_of_leaf(leaf), 256 * leaf
    image = np.zeros((max(32 * leaf, 256), edge + 32 * leaf, 3), np.uint8)
    image[:, -96 * leaf :] = scene((len(image), 96 * leaf), 2, 3 * leaf)[0] // 2
    image[:, -96 * leaf :] += scene((len(image), 96 * leaf), 3, 9 * leaf)[0] // 2

    def labels(part):
        found = whole(model.label(np.ascontiguousarray(part.swapaxes(0, 1) if turned else part), effort="thorough"))
        return found.T if turned else found

    near = np.s_[:, -34 * model.tree.labels_per_leaf : -30 * model.tree.labels_per_leaf]
    across, shifted = labels(image)[near], labels(image[:, edge // 2 :])[near]
    halves = np.hstack([labels(image[:, edge // 2 : edge]), labels(image[:, edge:])])[near]
    assert (across != shifted).mean() < (halves != shifted).mean() / 4


def test_a_large_images_own_index_keeps_the_overviews_alone(model_of_leaf, tmp_path):
    def stored(index):
        return {path.parent.name for path in index.glob("*/c.*")}

    model, slide = model_of_leaf(16), write_slide(tmp_path / "a.tif", np.tile(picture((1024, 1050), 16), (1, 4, 1)))
    own = model.label(slide).save(tmp_path / "own")
    assert stored(tmp_path / "own" / "index.zarr") == {"preview", "r16-c8", "r4-c8"}
    named = model.label(slide, index=tmp_path / "index").save(tmp_path / "named")
    assert stored(tmp_path / "index") == {"preview", "r16-c8", "r4-c8", "pixels-r4", "r1-c16"}
    assert (planes(own) == planes(named)).all()
    assert (tmp_path / "own" / "overlay.jpg").read_bytes() == (tmp_path / "named" / "overlay.jpg").read_bytes()


def test_effort_decides_how_much_full_resolution_is_decoded(model_of_leaf, tmp_path, decoded):
    model, slide, counts = model_of_leaf(16), write_slide(tmp_path / "a.tif", picture((1024, 2048), 16)), []
    for effort in EFFORTS:
        decoded.clear()
        whole(model.label(slide, effort=effort))
        counts.append(sum(level == 0 for level, _, _ in decoded))
    assert 0 == counts[0] < counts[1] < counts[2]

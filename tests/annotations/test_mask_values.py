"""Which values of a mask are classes, and where a slide's mask lies."""

import numpy as np
import pytest
import tifffile

from gigactf.annotations import open_dataset
from tests.annotations.helpers import areas, blank, ids, names, noted, positions, refused, save, scanned_slide, stripes

MOSTLY_ZERO = stripes(0, 0, 0, 1, 2)


@pytest.mark.parametrize(
    "mask", [MOSTLY_ZERO, stripes(0, 0, 1, 2), np.dstack([MOSTLY_ZERO] * 3), MOSTLY_ZERO[::2, ::2]]
)
def test_a_zero_that_may_be_a_class_is_refused(mask):
    refused(r'0 covers [56]0% .*\{"0": "background"\} if 0 is a class.*\{"0": null\}', blank(), mask)


def test_the_share_of_zero_is_that_of_the_whole_set():
    assert list(names(open_dataset([blank()] * 2, [MOSTLY_ZERO, stripes(1, 2)]))) == [1, 2]
    refused("0 covers 50%", [blank()] * 2, [stripes(0), stripes(1, 2)])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("c.json", '{"0": "background"}', [0, 1, 2]),
        ("c.json", '{"0": null}', [1, 2]),
        ("c.json", '{"1": "a", "2": "b"}', [1, 2]),
        ("c.csv", "0,Unlabelled", [1, 2]),
    ],
)
def test_a_classes_file_settles_zero(tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    assert list(names(open_dataset(blank(), MOSTLY_ZERO, classes=tmp_path / name))) == expected


def test_ids_that_the_classes_file_leaves_out_are_noted():
    assert noted(open_dataset(blank(), MOSTLY_ZERO, classes={0: None}), r"left out: 0 \(60.0%")


def test_a_model_settles_zero():
    known = open_dataset(blank(), stripes(1, 2)).classes
    np.testing.assert_array_equal(positions(open_dataset(blank(), MOSTLY_ZERO, known=known)), MOSTLY_ZERO)


def test_a_no_data_value_settles_zero_and_a_name_does_not(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", MOSTLY_ZERO[::4, ::4], extratags=[(42113, "s", 0, "0")])
    assert noted(open_dataset(blank(), tmp_path / "a.tif"), "leave out 60.0%")
    tifffile.imwrite(tmp_path / "a.labels.tif", MOSTLY_ZERO[::4, ::4])
    refused("may be a class or unlabelled", blank(), tmp_path / "a.labels.tif")


@pytest.mark.parametrize(("zeros", "share"), [(1, "33.3%"), (48, "96.0%")])
def test_the_share_left_out_is_noted(zeros, share):
    dataset = open_dataset(blank(150, 150), stripes(*[0] * zeros, 1, 2, shape=(150, 150)))
    assert list(names(dataset)) == [1, 2]
    assert noted(dataset, f"is unlabelled, which leaves out {share}")


def test_other_losses_and_guesses_are_noted():
    dataset = open_dataset([blank()] * 2, [stripes(-1, 1, 2, 2, dtype=int), stripes(-1, shape=(50, 50), dtype=int)])
    assert noted(dataset, "negative values leave out 62.5%")
    assert noted(dataset, "labels no pixel") and noted(dataset, "has another size than its image")


@pytest.mark.parametrize(("void", "dtype"), [(255, "uint8"), (65_535, "uint16")])
@pytest.mark.parametrize("classes", [None, {0: "land", 1: "water"}])
def test_the_top_value_beside_small_ids_is_unlabelled(void, dtype, classes):
    mask, expected = stripes(0, 1, void, 1, dtype=dtype), stripes(0, 1, -1, 1, dtype=int)
    dataset = open_dataset(blank(), mask, classes=classes)
    np.testing.assert_array_equal(ids(dataset), expected)
    assert noted(dataset, f"{void} beside small ids .* 25.0%")
    np.testing.assert_array_equal(ids(open_dataset(blank(), mask, known=dataset.classes)), expected)


@pytest.mark.parametrize(
    ("mask", "classes", "expected"),
    [
        (stripes(0, 128, 255), None, [128, 255]),
        (stripes(1, 255), None, [1, 255]),
        (stripes(1, 2, 255), {255: "edge"}, [1, 2, 255]),
        (stripes(1, 2, 3), {2: None}, [1, 3]),
        (np.dstack([stripes(1, 2, 255)] * 3), None, [1, 2]),
    ],
)
def test_which_ids_are_classes(mask, classes, expected):
    dataset = open_dataset(blank(), mask, classes=classes)
    assert list(names(dataset)) == expected
    assert set(ids(dataset).ravel()) - {-1} == set(expected)


def test_binary_masks_saved_in_two_ways_are_refused():
    refused("holds 255 where other masks hold 1", [blank()] * 2, [stripes(0, 1), stripes(0, 255)])


@pytest.mark.parametrize("band", range(3))
@pytest.mark.parametrize("classes", [None, {1: "stroma", 2: "gland"}])
def test_ids_in_one_band_of_three(band, classes):
    mask = np.zeros((100, 100, 3), "uint8")
    mask[..., band] = stripes(0, 1, 2, 255)
    dataset = open_dataset(blank(), mask, classes=classes)
    np.testing.assert_array_equal(ids(dataset), stripes(-1, 1, 2, -1, dtype=int))
    assert min(max(c.colour) for c in dataset.classes) > 100
    np.testing.assert_array_equal(ids(open_dataset(blank(), mask, known=dataset.classes)), ids(dataset))


def test_shades_of_red_stay_colours():
    assert list(names(open_dataset(blank(), stripes((128, 0, 0), (255, 0, 0)))).values()) == ["#800000", "#ff0000"]


@pytest.mark.parametrize("bands", [["Tumor", "Stroma"], ["Tumor", "Stroma", "Fat"], list("vwxyz")])
def test_a_named_band_for_each_class(tmp_path, bands):
    mask = np.stack([stripes(*range(10)) == number for number in range(len(bands))]) * np.uint8(255)
    metadata = {"axes": "CYX", "Channel": {"Name": bands}}
    tifffile.imwrite(tmp_path / "m.ome.tif", mask, photometric="minisblack", metadata=metadata)
    assert areas(open_dataset(blank(), tmp_path / "m.ome.tif")) == dict.fromkeys(bands, 1000)


@pytest.mark.parametrize("bands", [2, 3, 5])
def test_bands_with_no_names_are_numbered_from_one(bands):
    numbers = stripes(*range(1, bands + 1))
    np.testing.assert_array_equal(ids(open_dataset(blank(), np.eye(bands, dtype="uint8")[numbers - 1])), numbers)


def test_a_band_of_qupaths_regions_is_no_class(tmp_path):
    mask = np.stack([stripes(1), stripes(1, 0, 0, 0), stripes(0, 1, 0, 0)])
    metadata = {"axes": "CYX", "Channel": {"Name": ["Region*", "a", "b"]}}
    tifffile.imwrite(tmp_path / "m.ome.tif", mask, photometric="minisblack", metadata=metadata)
    assert areas(open_dataset(blank(), tmp_path / "m.ome.tif")) == {"a": 2500, "b": 2500}


def test_the_smaller_of_two_bands_wins():
    dataset = open_dataset(blank(), np.dstack([stripes(0, 1, 0, 0), stripes(1, 1, 1, 0)]))
    np.testing.assert_array_equal(positions(dataset), stripes(2, 1, 2, 0))
    assert noted(dataset, "where bands overlap")


@pytest.mark.parametrize("canvas", [(512, 512), (1024, 512)])
@pytest.mark.parametrize("side", [64, 256])
def test_a_mask_of_a_slides_scanned_area(tmp_path, canvas, side):
    slide = scanned_slide(tmp_path / "a.mrxs", canvas, np.s_[128:384, 192:448])
    expected = np.zeros(canvas, "uint8")
    expected[128:384, 192:448] = stripes(1, 2, shape=(256, 256))
    dataset = open_dataset(slide, save(tmp_path / "m.png", stripes(1, 2, shape=(side, side))))
    np.testing.assert_array_equal(positions(dataset), expected)
    assert noted(dataset, "scanned area")
    np.testing.assert_array_equal(positions(open_dataset(slide, expected, classes={0: None})), expected)
    refused("256 x 256 px scanned", slide, stripes(1, 2, shape=(10, 90)))

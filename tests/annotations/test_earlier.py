"""Classes keep their ids and colours from an earlier model."""

import pytest

from gigactf.annotations import open_dataset
from gigactf.classes import PALETTE, LabelClass
from tests.annotations.helpers import areas, blank, names, noted, refused, stripes
from tests.annotations.test_classes import drawn

STROMA, TUMOR = LabelClass(1, "Stroma", PALETTE[1]), LabelClass(2, "Tumor", PALETTE[2])
EARLIER = [STROMA, TUMOR]


@pytest.mark.parametrize("pen", ["Pen*", {"name": "Pen*", "color": TUMOR.colour}])
def test_a_new_class_moves_no_other(tmp_path, pen):
    labels = drawn(tmp_path / "a.json", pen, {"name": "Tumor", "color": [9, 8, 7]}, "Stroma")
    dataset = open_dataset(blank(), labels, earlier=EARLIER)
    assert dataset.classes[:2] == EARLIER and dataset.classes[2][:2] == (3, "Pen*")
    assert len({c.colour for c in dataset.classes}) == 3
    assert areas(dataset) == {"Stroma": 100, "Tumor": 100, "Pen*": 100}


def test_the_id_and_colour_of_a_class_that_has_gone_stay_unused(tmp_path):
    dataset = open_dataset(blank(), drawn(tmp_path / "a.json", "tumor", "Fat"), earlier=EARLIER)
    assert names(dataset) == {2: "tumor", 3: "Fat"}
    assert dataset.classes[1].colour not in (STROMA.colour, TUMOR.colour)
    assert noted(dataset, "no labels now.*Stroma")


def test_the_ids_of_masks_stay_and_take_the_earlier_names(tmp_path):
    labels = [stripes(1, 3), drawn(tmp_path / "a.json", "stroma", "Tumor", "Fat")]
    dataset = open_dataset([blank()] * 2, labels, earlier=EARLIER)
    assert dataset.classes[:2] == EARLIER
    assert names(dataset) == {1: "Stroma", 2: "Tumor", 3: "class 3", 4: "Fat"}


def test_zero_stays_a_class():
    earlier = open_dataset(blank(), stripes(0, 1)).classes
    assert open_dataset(blank(), stripes(0, 0, 0, 1, 2), earlier=earlier).classes[:2] == earlier


def test_an_unnamed_class_may_gain_a_name():
    earlier = [LabelClass(1, "class 1", (1, 2, 3)), TUMOR]
    assert open_dataset(blank(), stripes(1, 2), classes={1: "a"}, earlier=earlier).classes == [
        (1, "a", (1, 2, 3)),
        TUMOR,
    ]


def test_mask_colours_keep_their_classes():
    earlier = open_dataset(blank(), stripes((200, 0, 0), (0, 200, 0)), classes={"#c80000": "tumour"}).classes
    assert open_dataset(blank(), stripes((200, 0, 0), (0, 200, 0), (0, 0, 200)), earlier=earlier).classes[:2] == earlier


def test_conflicts():
    swapped, reused = {1: "Tumor", 2: "Stroma"}, {1: "Fat"}
    refused("id 1 is 'Tumor' here, but .* 'Tumor' as id 2", blank(), stripes(1, 2), classes=swapped, earlier=EARLIER)
    refused("id 1 is 'Fat' here, but .* 'Stroma' as id 1", blank(), stripes(1, 2), classes=reused, earlier=EARLIER)

import numpy as np
import pytest
from shapely import box

from gigactf.annotations import open_dataset
from gigactf.classes import LabelClass
from tests.annotations.helpers import areas, blank, feature, geojson, ids, names, positions, refused, stripes

KNOWN = [LabelClass(4, "Tumour", (9, 0, 0)), LabelClass(2, "stroma", (0, 9, 0)), LabelClass(7, "class 7", (0, 0, 9))]


def drawn(path, *classes):
    return geojson(path, *(feature(box(10 * n, 0, 10 * n + 10, 10), name) for n, name in enumerate(classes)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.json", '{"1": "tumour", "2": "Stroma, é"}'),
        ("c.json", '\ufeff{\r\n"2": " Stroma,  é",\r\n\r\n" 1": "tumour"}\r\n'),
        ("c.csv", "\ufeffid;name\r\n1;tumour\r\n;\r\n\r\n2;Stroma, é\r\n"),
        ("c.csv", 'Our classes\n\nname,id\ntumour\0,1\n"Stroma, é",2'),
        ("c.csv", '1,tumour\n2.0,"Stroma, é"'),
    ],
)
def test_classes_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert names(open_dataset(blank(), stripes(0, 1, 2), classes=tmp_path / name)) == {1: "tumour", 2: "Stroma, é"}


@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        (b'["a", "b"]', "names no class"),
        (b'{"tumour": 1}', "'tumour' is not an id"),
        (b'{"1": 5}', "no name"),
        (b'{"1": "a", "1": "b"}', "both 'a' and 'b'"),
        (b'{"1": "a", "2": "A"}', "both 1 and 2"),
        (b'{"1": "a",', "not valid JSON .*line 1"),
        (b'{"1": "\xe9"}', "not UTF-8"),
    ],
)
def test_bad_classes_file(tmp_path, content, pattern):
    (tmp_path / "c.json").write_bytes(content)
    refused(rf"c\.json: .*{pattern}", blank(), stripes(1, 2), classes=tmp_path / "c.json")


def test_zero_is_a_class_when_named():
    dataset = open_dataset(blank(), stripes(0, 1, 2), classes={0: "glass", 1: "a"})
    np.testing.assert_array_equal(ids(dataset), stripes(0, 1, 2))
    assert dataset.notes == ["The labels hold ids that the classes file does not name: 2."]


def test_a_named_class_with_no_pixels():
    refused("'c' .* has no pixels", blank(), stripes(1, 2), classes={"1": "a", "2": "b", "3": "c"})


def test_spellings_merge_and_ids_do_not_depend_on_order(tmp_path):
    files = [drawn(tmp_path / "a.json", "tumor ", "Stroma"), drawn(tmp_path / "b.json", "fat", "Tumor", "TUMOR")]
    forward, backward = (open_dataset([blank()] * 2, order, classes={"2": "stroma"}) for order in (files, files[::-1]))
    assert forward.classes == backward.classes
    assert areas(forward, 1) == {"fat": 100, "stroma": 0, "Tumor": 200}
    assert list(names(forward)) == [1, 2, 3]
    assert len({c.colour for c in forward.classes}) == 3


def test_full_width_letters_are_the_same_name(tmp_path):
    assert list(areas(open_dataset(blank(), drawn(tmp_path / "a.json", "fat", "\uff46at", "b"))).values()) == [100, 200]


def test_masks_and_shapes_together(tmp_path):
    dataset = open_dataset([blank()] * 2, [stripes(0, 1), drawn(tmp_path / "a.json", "b", "A")], classes={"1": "a"})
    assert [areas(dataset, n) for n in (0, 1)] == [{"a": 5000, "b": 0}, {"a": 100, "b": 100}]


def test_known_classes_match_by_id_or_name(tmp_path):
    dataset = open_dataset(blank(), stripes(0, 2), known=KNOWN)
    assert dataset.classes == KNOWN
    np.testing.assert_array_equal(positions(dataset), stripes(0, 2))
    assert areas(open_dataset(blank(), drawn(tmp_path / "a.json", "tumour"), known=KNOWN))["Tumour"] == 100
    renumbered = open_dataset(blank(), stripes(2, 7), known=KNOWN, classes={"2": "tumour", "7": "fat"})
    np.testing.assert_array_equal(ids(renumbered), stripes(4, 7))


def test_a_binary_model_keeps_its_zero():
    known = open_dataset(blank(), stripes(0, 255)).classes
    assert (positions(open_dataset(blank(), stripes(0), known=known)) == 1).all()


def test_labels_that_the_model_lacks(tmp_path):
    refused("class 9, which the model lacks", blank(), stripes(2, 9), known=KNOWN)
    refused("class 'fat', which the model lacks", blank(), stripes(2), known=KNOWN, classes={"2": "fat"})
    refused(r"a\.json: holds class 'fat'", blank(), drawn(tmp_path / "a.json", "fat"), known=KNOWN)

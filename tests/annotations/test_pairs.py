import pytest
from shapely import box

from gigactf.annotations import open_dataset
from gigactf.errors import ImageError
from tests.annotations.helpers import blank, feature, geojson, ids, noted, refused, save, stripes


def write(folder, image="images/{}.png", labels="labels/{}.png"):
    for value, stem in enumerate(("a", "b 2"), 1):
        save(folder / image.format(stem), blank())
        save(folder / labels.format(stem), stripes(value))
    return (folder / image).parent, (folder / labels).parent


def paired(dataset):
    return [(image.stem, ids(dataset, n).max()) for n, (image, _) in enumerate(dataset.examples)]


@pytest.mark.parametrize(
    "labels",
    [
        "l/{}.png",
        "l/{}.TIF",
        "l/{}.png.tif",
        "l/{}_Mask.png",
        "l/mask_{}.png",
        "images/{}.labels.tif",
        "images/{}-gt.png",
    ],
)
def test_folders_pair_by_stem(tmp_path, labels):
    assert paired(open_dataset(*write(tmp_path, labels=labels))) == [("a", 1), ("b 2", 2)]


def test_an_exact_stem_wins_and_spare_labels_are_noted(tmp_path):
    images, labels = write(tmp_path)
    save(labels / "a_mask.png", stripes(9))
    dataset = open_dataset(images, labels)
    assert paired(dataset) == [("a", 1), ("b 2", 2)]
    assert "a_mask.png" in dataset.notes[0]


def test_a_table_beside_the_labels_is_not_taken_for_them(tmp_path):
    images, labels = write(tmp_path, labels="labels/{}_mask.png")
    for name in ("a.csv", "c.json", "classes.json"):
        (labels / name).touch()
    dataset = open_dataset(images, labels)
    assert paired(dataset) == [("a", 1), ("b 2", 2)]
    assert noted(dataset, r"takes a\.csv, c\.json as its labels")


def test_a_third_column_of_files_is_noted(tmp_path):
    write(tmp_path)
    (tmp_path / "pairs.csv").write_text("images/a.png,labels/a.png,x.tif\nimages/b 2.png,labels/b 2.png,y.tif")
    assert noted(open_dataset(tmp_path / "pairs.csv"), "column of x.tif is left out")


def test_shapes_beside_their_images(tmp_path):
    for stem in "ab":
        save(tmp_path / f"{stem}.png", blank())
        geojson(tmp_path / f"{stem}.geojson", feature(box(0, 0, 9, 9), stem))
    assert paired(open_dataset(tmp_path, tmp_path)) == [("a", 1), ("b", 2)]


def test_lists_of_images_find_their_labels_in_a_folder(tmp_path):
    images, labels = write(tmp_path)
    assert paired(open_dataset([images / "b 2.png", images / "a.png"], labels)) == [("b 2", 2), ("a", 1)]


def test_a_list_in_the_list_is_a_stack_of_bands(tmp_path):
    bands = [save(tmp_path / f"scene_{n}.tif", stripes(n)) for n in (1, 2)]
    ((image, _),) = open_dataset([bands], [stripes(1, 2)]).examples
    assert len(image.info.bands) == 2


def test_pairs_that_cannot_be_made(tmp_path):
    images, labels = write(tmp_path)
    refused("one set of labels was given for 2 images", images, labels / "a.png")
    refused("2 images and 1 labels", [blank(), blank()], [stripes(1, 2)])
    refused("no labels were given", images)
    refused("paired by file name", blank(), labels)
    refused("holds no images", tmp_path, labels)
    with pytest.raises(ImageError, match="typo: no such file"):
        open_dataset(tmp_path / "typo", labels)
    save(images / "c.png", blank())
    refused(r"holds no labels for c\.png", images, labels)
    save(labels / "a.tif", stripes(1))
    refused(r"a\.png, a\.tif could each be", images, labels)


@pytest.mark.parametrize(
    "table",
    [
        "images/a.png,labels/a.png\nimages/b 2.png,labels/b 2.png",
        "\ufeffimage;labels\r\nimages\\a.png;labels\\a.png\r\n;\r\n\r\nimages/b 2.png ; labels/b 2.png\r\n",
        'My slides\n\nid,Mask,Slide\n1,labels/a.png,images/a.png\n2,"labels/b 2.png","images/b 2.png"\n',
        "sep=\t\n\timages/a.png\tlabels/a.png\t\n\timages/b 2.png\tlabels/b 2.png\t\n",
    ],
)
def test_csv_of_pairs(tmp_path, table):
    write(tmp_path)
    (tmp_path / "pairs.csv").write_bytes(table.encode())
    assert paired(open_dataset(tmp_path / "pairs.csv")) == [("a", 1), ("b 2", 2)]


@pytest.mark.parametrize(
    ("table", "pattern"),
    [
        ("image,labels\n", "lists no pairs"),
        ("images/x.png,labels/a.png\n", "line 1 names 'images/x.png', which does not exist"),
        ("images/a.png,labels/a.png\nimages/b 2.png\n", "line 2 names no labels"),
        ("images/b 2.png\nimages/a.png,labels/a.png\n", "line 1 names no labels"),
    ],
)
def test_bad_csv(tmp_path, table, pattern):
    write(tmp_path)
    (tmp_path / "pairs.csv").write_text(table)
    refused(rf"pairs\.csv: {pattern}", tmp_path / "pairs.csv")

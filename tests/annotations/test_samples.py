"""Files that other programs wrote."""

import numpy as np
import pytest
from PIL import Image

from gigactf.annotations import open_dataset, read_regions
from tests.annotations.helpers import areas, blank, ids, names, positions, refused
from tests.shared_data import DATA, needs_data

pytestmark = needs_data

SLIDE = blank(100_000, 100_000)
FOLDER = DATA / "annotations"


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("CMU-1_detection.xml", ["benign", "cell", "malignant"]),
        ("CMU-1_segmentation.xml", ["benign", "malignant"]),
        ("halo_123456.xml", ["Layer 1", "Tumor"]),
        ("qupath05.geojson", ["I", "UT"]),
    ],
)
def test_slide_annotations(name, classes):
    image = blank() if name.startswith("halo") else SLIDE
    assert list(names(open_dataset(image, FOLDER / name)).values()) == classes


def test_unclassified_qupath_shapes_serve_as_regions_only():
    refused("no shape has a class; set each annotation's classification", SLIDE, FOLDER / "holed.geojson")
    ((_, shape),) = read_regions(FOLDER / "holed.geojson", SLIDE.shape[:2])
    assert shape.bounds == (10098, 16763, 13369, 19491) and shape.interiors


def test_imagescope_layers_with_no_names():
    path = FOLDER / "TCGA-EJ-5518-01Z-00-DX1.xml"
    refused("give each layer a Name", SLIDE, path)
    census = open_dataset(SLIDE, path, class_field="Id").examples[0].labels.census()
    assert census[census[:, 2] == 2, 3].sum() == pytest.approx(3853031, rel=0.03)  # the file's own Area


def test_an_rgb_mask_draws_the_same_regions_as_its_ids():
    (image,) = (DATA / "aerial/train/images").glob("scene1_part1.*")
    coloured = positions(open_dataset(image, FOLDER / "rgb-mask-of-aerial-scene1_part1.png"))
    numbered = np.asarray(Image.open(DATA / "aerial/train/labels/scene1_part1.png"))
    assert len(np.unique(coloured * 16 + numbered)) == len(np.unique(numbered)) == len(np.unique(coloured))


def test_a_folder_of_masks():
    dataset = open_dataset(DATA / "lung/test/images", DATA / "lung/test/labels", classes=DATA / "lung/classes.json")
    assert names(dataset) == {1: "tumour", 2: "stroma", 3: "normal"}
    for index, (_, labels) in enumerate(dataset.examples):
        np.testing.assert_array_equal(positions(dataset, index), Image.open(labels.name))


def test_landsat_polygons_equal_their_published_raster():
    folder = DATA / "gis/landsat7"
    image, shapes = folder / "LE70220491999322EDC01_stack.gtif", folder / "training_data.shp"
    assert list(areas(open_dataset(image, shapes))) == [
        "barren",
        "forest",
        "herbaceous",
        "urban",
        "water",
    ]
    by_id = open_dataset(image, shapes, class_field="id")
    np.testing.assert_array_equal(ids(by_id), ids(open_dataset(image, folder / "training_data.gtif")))


def test_buildings_over_a_hundred_tiles():
    folder = DATA / "gis/spacenet-100-tiles"
    shapes = folder / "geotiff_labels.geojson"
    whole, tiles = (
        open_dataset(folder / name, shapes, class_field="truncated") for name in ("sample_geotiff.tif", "tiles")
    )
    assert sum(sum(areas(tiles, n).values()) for n in range(len(tiles.examples))) == sum(areas(whole).values())

import csv
import json

import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from PIL import Image
from rasterio.control import GroundControlPoint

import gigactf
from tests.scenes import NAMES, run, scene, write_slide


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_map(path, image, **placement):
    shape = {"height": len(image), "width": image.shape[1], "count": 3, "dtype": "uint8"}
    with rasterio.open(path, "w", "GTiff", **shape, **placement) as file:
        file.write(image.transpose(2, 0, 1))
    return path


def test_label_writes_every_file_and_they_agree(model_path, tmp_path):
    image, truth = scene((1101, 1502), 4)
    run("label", model_path, write_slide(tmp_path / "a.b.tif", image), "-o", tmp_path / "out")
    folder = tmp_path / "out" / "a.b"
    summary = json.loads((folder / "summary.json").read_text())
    assert [summary[key] for key in ("width", "height", "label_scale", "depth", "leaves")] == [
        1502,
        1101,
        1,
        10,
        276 * 376,
    ]
    assert summary["classes"] == {str(key): name for key, name in NAMES.items()}
    assert min(summary["nodes_evaluated"], summary["pixels_decoded"], summary["seconds"]) > 0
    with tifffile.TiffFile(folder / "labels.tif") as tiff:
        labels = tiff.pages[0].asarray()
        assert tiff.pages[0].is_tiled
        assert tiff.pages[0].colormap is not None
        assert tiff.pages[1].shape == (551, 751)
    assert (labels == truth).mean() > 0.97
    assert (zarr.open_array(folder / "labels.zarr")[:] == labels).all()
    assert (gigactf.open_result(folder).labels.compute() == labels).all()
    assert 90 < zarr.open_array(folder / "confidence.zarr")[:].mean() <= 100
    assert set(np.unique(zarr.open_array(folder / "stop_depth.zarr")[:])) == {6, 7, 8, 9, 10}

    pixels = np.bincount(labels.ravel())[1:]
    rows = rows_of(tmp_path / "out" / "areas.csv")
    assert [int(row["pixels"]) for row in rows] == pixels.tolist()
    assert [float(row["area_mm2"]) for row in rows] == pytest.approx(pixels * 0.0005**2)
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "data:image/jpeg" in report
    assert "http" not in report.split("base64")[0]


def test_ids_stay_as_given_and_users_text_stays_text(tmp_path, briefly):
    image, truth = scene((256, 256), region=80)
    names = {0: "=1+1", 7: "<b>bold", 300: "glass*"}
    trained = gigactf.train(image, np.array([0, 300, 0, 7], np.uint16)[truth], classes=names, leaf=4)
    Image.fromarray(image).save(tmp_path / "@x.png")
    (outcome,) = trained.label_all(tmp_path / "@x.png", tmp_path / "out")
    assert set(np.unique(tifffile.imread(f"{outcome.path}/labels.tif"))) == {0, 7, 300}
    assert outcome.summary["nodata"] == 65535
    rows = rows_of(tmp_path / "out" / "areas.csv")
    assert (rows[0]["image"], rows[0]["class"], rows[2]["share"]) == ("'@x", "'=1+1", "")
    assert float(rows[0]["share"]) + float(rows[1]["share"]) == pytest.approx(1)
    for page in ((tmp_path / "out" / "report.html").read_text(encoding="utf-8"), trained._repr_html_()):
        assert "&lt;b&gt;bold" in page
        assert "<b>" not in page


@pytest.mark.parametrize("terms", [(10, 0, 5e5, 0, -10, 4e6), (10, 0, 5e5, 0, 10, 4e6), (8, 6, 5e5, 6, -8, 4e6), None])
def test_labels_lie_on_their_image(model, tmp_path, terms):
    gcps = [GroundControlPoint(r, c, 5e5 + 10 * c, 4e6 - 10 * r) for r in (0, 200) for c in (0, 300)]
    placement = {"transform": rasterio.Affine(*terms)} if terms else {"gcps": gcps}
    model.label(write_map(tmp_path / "a.tif", scene((200, 300))[0], crs="EPSG:32633", **placement)).save(tmp_path / "a")
    with rasterio.open(tmp_path / "a" / "labels.tif") as labels:
        assert (labels.crs or labels.gcps[1]).to_epsg() == 32633
        transform = labels.transform if terms else rasterio.transform.from_gcps(labels.gcps[0])
        expected = rasterio.transform.xy(placement.get("transform", gcps), 200, 300, offset="ul")
        assert rasterio.transform.xy(transform, 200, 300, offset="ul") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("crs", "terms", "metres"),
    [("EPSG:4326", (1e-4, 0, 10, 0, -1e-4, 60.01), 11.141 * 5.580), ("EPSG:3857", (10, 0, 0, 0, -10, 8400738), 25.084)],
)
def test_areas_are_true_ground_areas_of_valid_pixels(model, tmp_path, crs, terms, metres):
    image = np.maximum(scene((200, 300))[0], 1)
    image[:, :101] = 0
    result = model.label(write_map(tmp_path / "a.tif", image, crs=crs, transform=rasterio.Affine(*terms), nodata=0))
    assert not result.labels[:, :101].any().compute()
    assert result.labels[:, 101:].all().compute()
    assert sum(row["pixels"] for row in result.areas()) == 200 * 199
    assert sum(row["area_m2"] for row in result.areas()) == pytest.approx(200 * 199 * metres, rel=1e-3)


def test_strips_bands_and_byte_order_change_no_label(model, tmp_path):
    image = scene((1100, 700), 2)[0]
    tifffile.imwrite(tmp_path / "a.dat", image, rowsperstrip=7, compression="lzw", byteorder=">")
    tifffile.imwrite(tmp_path / "b.tif", image.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    expected = model.label(image).labels.compute()
    for name in ("a.dat", "b.tif"):
        assert (model.label(tmp_path / name).save(tmp_path / "out" / name).labels.compute() == expected).all()


def test_overviews_made_in_any_way_give_the_same_accuracy(model, tmp_path):
    image, truth = scene((1024, 1024), 2)
    with tifffile.TiffWriter(tmp_path / "nearest.tif") as tiff:
        for step in (1, 2, 4):
            tiff.write(image[::step, ::step], tile=(256, 256), subfiletype=int(step > 1), metadata=None)
    inputs = image, tmp_path / "nearest.tif", write_slide(tmp_path / "averaged.tif", image)
    accuracies = [model.evaluate(one, truth, classes=NAMES)["accuracy"] for one in inputs]
    assert max(accuracies) - min(accuracies) < 1


def test_evaluate_counts_every_labelled_pixel(model, model_path, tmp_path):
    image, truth = scene((1100, 403), 5)
    truth[:300], truth[300:400] = 0, 2
    Image.fromarray(image).save(tmp_path / "a.png")
    Image.fromarray(truth).save(tmp_path / "b.png")
    found = json.loads(run("evaluate", model_path, tmp_path / "a.png", tmp_path / "b.png", "--json").stdout)
    given = model.label(image).labels.compute()
    confusion = np.bincount((truth * 4 + given).ravel(), minlength=16).reshape(4, 4)[1:, 1:]
    assert found["confusion"] == confusion.tolist()
    assert found["accuracy"] == pytest.approx(100 * np.trace(confusion) / confusion.sum(), abs=0.01)
    assert found["classes"][1]["recall"] == pytest.approx(100 * confusion[1, 1] / confusion[1].sum(), abs=0.01)
    assert found["calibration_error"] > 0.02
    assert "tumour" in run("evaluate", model_path, tmp_path / "a.png", tmp_path / "b.png").stdout

"""xarray and GeoPandas, going in and coming out."""

import pickle
from pathlib import Path

import dask.array
import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
import xarray
from odc.geo.geobox import GeoBox
from odc.geo.xr import wrap_xr
from rasterio import Affine

import gigactf
from gigactf.annotations import open_dataset, read_regions
from gigactf.errors import ImageError, LabelError
from gigactf.grid import Window
from gigactf.sources import open_image, undo_masking
from tests.annotations.helpers import blank, noted, on_map, positions
from tests.scenes import scene
from tests.sources.test_gaps import holed, with_gaps
from tests.sources.writers import UTM, noise, read_all, shifted, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore:.* differ across bands")


def assert_same_image(found, expected):
    np.testing.assert_array_equal(with_gaps(found), with_gaps(expected))
    for field in ("geo", "pixel_size", "band_names"):
        assert getattr(found.info, field) == getattr(expected.info, field)


@pytest.fixture
def calibrated(tmp_path):
    def describe(dataset):
        dataset.descriptions, dataset.scales, dataset.offsets = ("B2", "B3", "B4"), (0.5, 2, 4), (1, 0, -3)

    return write_raster(tmp_path / "a.tif", holed("int16", -9)[0], describe, nodata=-9)


@pytest.mark.parametrize("options", [{}, {"chunks": {"x": 25}}, {"masked": True}])
@pytest.mark.parametrize("order", [("band", "y", "x"), ("x", "band", "y")])
def test_a_data_array_is_its_file(calibrated, options, order):
    array = rioxarray.open_rasterio(calibrated, **options).transpose(*order)
    source = open_image(array)
    assert_same_image(source, open_image(calibrated))
    assert_same_image(pickle.loads(pickle.dumps(source)), source)
    assert_same_image(open_image(array.sel(band=[3, 1])), open_image(calibrated, bands=[3, 1]))


@pytest.mark.parametrize("transform", [UTM["transform"], UTM["transform"] @ Affine.rotation(20)])
def test_a_part_of_an_array_lies_where_its_coordinates_say(tmp_path, transform):
    array = rioxarray.open_rasterio(write_raster(tmp_path / "a.tif", noise(40, 60), transform=transform))
    found = open_image(array[:, 10::2, 20::2]).info.geo.transform
    np.testing.assert_allclose(found, (transform @ Affine.translation(19.5, 9.5) @ Affine.scale(2))[:6], atol=1e-6)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_an_arrays_black_border_is_no_data_as_its_files_is(tmp_path, is_loaded):
    data = noise(40, 60)
    data[:9, :30] = data[20:25, 20:25] = 0
    array = rioxarray.open_rasterio(write_raster(tmp_path / "a.tif", data))
    assert (~read_all(open_image(array.load() if is_loaded else array))[1]).sum() == 9 * 30


def test_dates_and_variables_are_bands_and_a_quality_band_masks_its_date():
    grid, dates = GeoBox((8, 9), UTM["transform"], UTM["crs"]), ["2024-06-01", "2024-07-01"]
    red, nir = (noise(8, 9, 2, "uint16", seed).transpose(2, 0, 1) for seed in (0, 1))
    classes = np.full((2, 8, 9), 4, "uint8")
    classes[1, :3], red[0, 7], nir[0, 6] = 9, 0, 999
    layers = {"red": (red, 0), "scl": (classes, 0), "nir": (nir, 999)}
    dataset = xarray.Dataset({name: wrap_xr(v, grid, time=dates, nodata=no) for name, (v, no) in layers.items()})
    expected = np.dstack([red[0], nir[0], red[1], nir[1]]).astype(float)
    expected[:3, :, 2:] = expected[7, :, 0] = expected[6, :, 1] = np.nan
    masked = dataset.assign(red=dataset.red.where(red != 0), nir=dataset.nir.where(nir != 999))
    for image in (dataset, dataset.chunk(time=1), masked.to_dataarray("band").transpose("x", "band", "y", "time")):
        source = open_image(image, cloud="SCL")
        np.testing.assert_array_equal(with_gaps(source), expected)
        assert source.info.band_names == ("red", "nir", "red (2)", "nir (2)")
        assert (source.info.bands[2], source.info.pixel_size) == ("2024-07-01 red", 10)


def test_an_arrays_place_enters_its_fingerprint():
    here, there = (wrap_xr(noise(8, 8), GeoBox((8, 8), shifted(0, x)["transform"], UTM["crs"])) for x in (0, 1))
    assert open_image(here).fingerprint() == open_image(here.copy()).fingerprint() != open_image(there).fingerprint()


def test_what_an_array_leaves_unsaid_is_noted_or_refused():
    degrees = xarray.DataArray(noise(3, 4, 1)[..., 0], {"lat": [50, 50.1, 50.2], "lon": [8, 8.1, 8.2, 8.3]})
    assert open_image(degrees).info.geo.transform == pytest.approx((0.1, 0, 7.95, 0, 0.1, 49.95))
    assert "WGS 84" in open_image(degrees).info.notes[0]
    assert "no CRS" in open_image(degrees.rename(lat="y", lon="x")).info.notes[0]
    with pytest.raises(ImageError, match="lon are not evenly spaced"):
        open_image(degrees.isel(lon=[0, 1, 3]))
    with pytest.raises(ImageError, match="dim_0, dim_1, dim_2; rename"):
        open_image(xarray.DataArray(noise(8, 8)))


def test_a_masked_copy_is_read_as_its_integers(tmp_path):
    path = write_raster(tmp_path / "a.tif", holed("uint16", 999)[0], nodata=999)
    masked = rioxarray.open_rasterio(path, masked=True)
    copy = undo_masking(open_image(masked), "uint16")
    assert copy.info.dtype == copy.read_tile(0, 0, 0).data.dtype == np.uint16
    assert_same_image(pickle.loads(pickle.dumps(copy)), open_image(path))
    with pytest.raises(ImageError, match="no copy of the model's uint16"):
        undo_masking(open_image(masked / 10_000), "uint16").read_tile(0, 0, 0)
    scaled = open_image(write_raster(tmp_path / "b.tif", noise(8, 8, dtype="float32") / 255))
    assert undo_masking(scaled, "uint16") is scaled


def test_a_window_of_ten_gigapixels_reads_only_its_own_chunks(model):
    picture, seen = scene((1024, 1024))[0].transpose(2, 0, 1), set()

    def chunk(block_id=None):
        seen.add(block_id[1:])
        return picture

    data = dask.array.map_blocks(chunk, chunks=((3,), (1024,) * 98, (1024,) * 98), meta=np.empty((0, 0, 0), "uint8"))
    grid = GeoBox(data.shape[1:], UTM["transform"], UTM["crs"])
    array = wrap_xr(data.transpose(1, 2, 0), grid).transpose("band", "y", "x")
    open_image(array).read(0, Window(51_300, 20_500, 51_400, 21_600))
    assert seen == {(50, 20), (50, 21)}
    assert set(np.unique(model.label(array).labels[51_600:51_700, 20_900:21_000].compute())) <= {1, 2, 3}
    assert seen <= {(row, column) for row in (49, 50, 51) for column in (19, 20, 21)}


@pytest.fixture(scope="module")
def labelled(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    path = write_raster(folder / "a.tif", scene((200, 280), region=80)[0])
    return path, model.label(path).save(folder / "a")


def test_a_data_array_gets_the_labels_of_its_file(model, labelled, tmp_path):
    path, expected = labelled
    found = model.label(rioxarray.open_rasterio(path, chunks=128)).save(tmp_path / "a")
    xarray.testing.assert_identical(found.to_xarray(), expected.to_xarray())
    assert found.areas() == expected.areas() and len(np.unique(found.labels.compute())) > 1


def assert_placed_as_its_tiff(labels, result):
    with rasterio.open(Path(result.path) / "labels.tif") as tiff:
        assert labels.chunks and (labels.rio.crs, labels.rio.nodata) == (tiff.crs, tiff.nodata)
        assert labels.rio.transform(recalc=True).almost_equals(tiff.transform)
        assert labels.odc.geobox.transform.almost_equals(tiff.transform)
        np.testing.assert_array_equal(labels, tiff.read(1))
    assert labels.flag_meanings == "glass stroma tumour"


def test_a_result_as_a_dataset(labelled):
    dataset = labelled[1].to_xarray()
    assert list(dataset) == ["labels", "confidence", "stop_depth"]
    assert_placed_as_its_tiff(dataset.labels, labelled[1])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_stored_result_opens_in_xarray(model, labelled):
    path, result = labelled
    model.label(path).save(result.path)  # a run that finds all done leaves it whole
    stored = xarray.open_zarr(result.path)
    assert_placed_as_its_tiff(stored["labels.zarr"], result)
    np.testing.assert_array_equal(stored["confidence.zarr"], gigactf.open_result(result.path).confidence)


def test_a_lazy_result_of_a_masked_copy_as_a_dataset(model, labelled):
    path, result = labelled
    assert_placed_as_its_tiff(model.label(rioxarray.open_rasterio(path, masked=True)).to_xarray().labels, result)


def test_a_geodataframe_is_measured_as_its_file_is(labelled, tmp_path):
    fields()[:2].to_file(tmp_path / "a.gpkg")
    found, expected = (
        gigactf.measure(labelled[1], each, name_field="crop") for each in (fields()[:2], tmp_path / "a.gpkg")
    )
    assert found == expected and len(found) == 6


def test_a_result_of_format_1_as_a_dataset():
    result = gigactf.open_result(Path(__file__).parent / "stored" / "v1" / "result")
    labels = result.to_xarray().labels
    np.testing.assert_array_equal(labels, result.labels)
    assert labels.x[1] == 1.5 * result.label_scale


def fields():
    shapes = [
        shapely.box(0, 0, 40, 40),
        shapely.box(50, 10, 90, 30),
        shapely.Point(5, 80),
        None,
        shapely.box(0, 50, 9, 59),
    ]
    shapes = [shape and on_map(shape, UTM["transform"]) for shape in shapes]
    columns = {"crop": ["maize", "wheat", "maize", "wheat", None], "code": [7, 300, 7, 300, None]}
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=UTM["crs"]).to_crs(4326)


@pytest.mark.parametrize("field", ["crop", "code"])
def test_a_geodataframe_gives_the_labels_of_its_file(tmp_path, field):
    images = [write_raster(tmp_path / f"{x}.tif", noise(100, 50), **shifted(0, x)) for x in (0, 50)]
    fields().to_file(tmp_path / "a.gpkg")
    expected = open_dataset(images, tmp_path / "a.gpkg", class_field=field)
    for frame in (fields(), fields().convert_dtypes(), fields().astype({field: "category"}), fields().set_index(field)):
        found = open_dataset(images, frame, class_field=field)
        assert found.classes == expected.classes and noted(found, "GeoDataFrame: 1 of 5 shapes have no class")
        for index in (0, 1):
            np.testing.assert_array_equal(positions(found, index), positions(expected, index))


def test_a_geodataframe_as_regions(tmp_path):
    geo, frame = open_image(write_raster(tmp_path / "a.tif", noise(8, 8))).info.geo, fields()[:2]
    regions = read_regions(frame, (100, 100), geo, name_field="crop")
    assert [(name, round(shape.area)) for name, shape in regions] == [("maize", 1600), ("wheat", 800)]
    assert [name for name, _ in read_regions(frame.geometry, (100, 100), geo)] == ["region 1", "region 2"]
    for bad, cause in (
        (frame, "is in a CRS"),
        (frame[:0], "no shapes"),
        (geopandas.GeoDataFrame(), "no active geometry"),
    ):
        with pytest.raises(LabelError, match=f"GeoDataFrame: .*{cause}"):
            open_dataset(blank(), bad, class_field="crop")

"""Bad files give one line that names the file and the cause, and never pixels."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from gigactf.errors import ImageError
from gigactf.sources import open_image
from tests.sources.samples import SAMPLES
from tests.sources.writers import noise, overwrite, read_all, set_tags, shifted, spans, write_raster, write_tiff

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def refuse(capfd, caplog):
    def check(image, cause, named=None, on_opening=True, **options):
        with pytest.raises(ImageError, match=cause) as caught:
            source = open_image(image, **options)
            assert not on_opening
            read_all(source)
        assert (named or image.name) in str(caught.value)
        assert "\n" not in str(caught.value)
        assert capfd.readouterr().err == ""
        assert not [record for record in caplog.records if record.name == "tifffile"]

    return check


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


def test_a_missing_file(tmp_path, refuse):
    refuse(tmp_path / "a.svs", "no such file")
    refuse(tmp_path / "a.zarr", "no such file")


def test_a_folder(tmp_path, refuse):
    refuse(tmp_path, "--mosaic")
    refuse(tmp_path, "no images", mosaic=True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tif", b"", "empty"),
        ("a.svs", b"<html>Please log in</html>", "not an image"),
        ("a.tif", b"1 1 5\n2 1 6\n1 2 7\n2 2 8\n", "not an image"),
        ("a.tif", b"II*\0\xff\xff\xff\0", "cut short"),
        ("a.tif", b"II*\0", "cut short"),
        ("a.png", b"\x89PNG\r\n\x1a\nrubbish", "cannot open"),
        ("a.ndpi", b"rubbish", "not a slide"),
        ("a.mrxs", b"\xff\xd8\xff", "incomplete"),
        ("a.vrt", b"<VRTDataset><", "cannot open"),
        ("a.bmp", b"BMW", "cannot open"),
    ],
)
def test_what_is_not_an_image(tmp_path, refuse, name, content, cause):
    (tmp_path / name).write_bytes(content)
    refuse(tmp_path / name, cause)


@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
@pytest.mark.parametrize("kind", ["tiled", "narrow strips", "planar raw", "svs rgb", "cog", "ome-tiff", "bif"])
def test_a_tiff_cut_short_is_refused_on_opening(tmp_path, refuse, kind, share):
    refuse(cut(SAMPLES[kind](tmp_path).image, share), "cut short")


@pytest.mark.parametrize("kind", ["png", "large png", "16-bit colour png", "jpeg", "cmyk jpeg", "jp2", "bmp"])
def test_a_picture_cut_short(tmp_path, refuse, kind):
    refuse(cut(SAMPLES[kind](tmp_path).image, 0.7), "cannot (read|open)", on_opening=False)


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_a_picture_damaged_in_the_middle(tmp_path, refuse, kind):
    path = SAMPLES[kind](tmp_path).image
    refuse(overwrite(path, path.stat().st_size // 2, b"\xff\xd9" * 8), "cannot read", on_opening=False)


@pytest.mark.parametrize("compression", ["jpeg", "zlib", "zstd", "lzw", "webp", "jpeg2000"])
@pytest.mark.parametrize("damage", ["zeroed", "shortened"])
def test_a_damaged_tile_is_named_and_the_others_stay_readable(tmp_path, refuse, compression, damage):
    path = write_tiff(tmp_path / "a.tif", noise(256, 512), tile=(256, 256), compression=compression)
    offsets, sizes = spans(path)
    if damage == "zeroed":
        overwrite(path, offsets[1], bytes(sizes[1]))
    else:
        set_tags(path, TileByteCounts=[sizes[0], sizes[1] // 2])
    refuse(path, "tile at x=256, y=0 of level 0", on_opening=False)
    assert open_image(path).read_tile(0, 0, 0).data.shape == (256, 256, 3)


@pytest.mark.parametrize(
    ("kind", "victim"),
    [("wide strips", "a.tif"), ("philips", "a.tiff"), ("vrt of tiles", "top.tif"), ("mosaic", "1.tif")],
)
def test_damage_is_found_through_every_reader(tmp_path, refuse, kind, victim):
    sample = SAMPLES[kind](tmp_path)
    offsets, sizes = spans(set_tags(tmp_path / victim, Compression=8))
    overwrite(tmp_path / victim, offsets[0], bytes(sizes[0]))
    refuse(sample.image, "cannot (read|open)", victim, on_opening=False, **sample.options)


def test_a_file_that_shrinks_while_it_is_open(tmp_path):
    path = SAMPLES["tiled"](tmp_path).image
    source = open_image(path)
    cut(path, 0.5)
    with pytest.raises(ImageError, match="cut short"):
        read_all(source)


def test_damaged_or_missing_companions(tmp_path, refuse):
    vrt = SAMPLES["vrt of tiles"](tmp_path).image
    cut(tmp_path / "top.tif", 0.5)
    refuse(vrt, "cannot (read|open)", "top.tif", on_opening=False)
    (tmp_path / "bottom.tif").unlink()
    refuse(vrt, "bottom.tif is missing")
    path = SAMPLES["msk and ovr"](tmp_path).image
    cut(tmp_path / "a.tif.ovr", 0.5)
    refuse(path, "a.tif.ovr.*cut short")
    store = SAMPLES["ome-zarr 0.5"](tmp_path).image
    cut(store / "0" / "c" / "0" / "0" / "0" / "1", 0.5)
    refuse(store, "tile at x=256", on_opening=False)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"ImageWidth": 2**31, "ImageLength": 2**31}, "declares"),
        ({"ImageWidth": 10**6, "ImageLength": 10**6}, "declares"),
        ({"TileWidth": 2**20, "TileLength": 2**20}, "declares"),
        ({"ImageWidth": 0}, "declares"),
        ({"SamplesPerPixel": 60000}, "declares"),
        ({"Compression": 12345}, "compression"),
    ],
)
def test_absurd_tiff_headers(tmp_path, refuse, tags, cause):
    refuse(set_tags(write_tiff(tmp_path / "a.tif", noise(bands=1), tile=(256, 256)), **tags), cause)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tiny_file_that_declares_one_huge_strip(tmp_path, refuse, compression):
    path = write_tiff(tmp_path / "a.tif", noise(8, 8), compression=compression)
    refuse(set_tags(path, ImageWidth=60000, ImageLength=60000, RowsPerStrip=60000), "declares")


@pytest.mark.parametrize("side", [30_000, 2_000_000])
def test_an_absurd_png_header(tmp_path, refuse, side):
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    chunk = b"IHDR" + struct.pack(">II5B", side, side, 8, 0, 0, 0, 0)
    refuse(overwrite(tmp_path / "a.png", 12, chunk + struct.pack(">I", zlib.crc32(chunk))), "declares")


def test_an_absurd_vrt(tmp_path, refuse):
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    (tmp_path / "a.vrt").write_text(f'<VRTDataset rasterXSize="2000000000" rasterYSize="9">{band}</VRTDataset>')
    refuse(tmp_path / "a.vrt", "declares")


def test_complex_samples(tmp_path, refuse):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((8, 8), np.complex64))
    refuse(tmp_path / "a.tif", "not real numbers")


@pytest.mark.parametrize(
    ("bands", "profile", "cause"),
    [
        (3, {"crs": "EPSG:32634"}, "another CRS"),
        (2, shifted(0, 20), "differs in bands"),
        (3, shifted(0, 20, -1), "turned or flipped"),
        (3, {"transform": None, "crs": None}, "no map position"),
    ],
)
def test_a_file_that_does_not_fit_its_mosaic(tmp_path, refuse, bands, profile, cause):
    write_raster(tmp_path / "a.tif", noise(20, 20))
    write_raster(tmp_path / "b.tif", noise(20, 20, bands), **profile)
    refuse(tmp_path, cause, "b.tif", mosaic=True)


def test_band_files_of_different_areas(tmp_path, refuse):
    paths = [write_raster(tmp_path / f"{n}.tif", noise(20, 20, 1), **shifted(0, 20 * n)) for n in range(2)]
    refuse(paths, "another area", "1.tif")
    assert open_image(paths, mosaic=True).shape == (20, 40)


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((3, 200, 200)), np.zeros((0, 9)), np.full((4, 4), "a")])
def test_arrays_that_are_not_images(refuse, image):
    refuse(image, "shape|declares|real numbers", "array")

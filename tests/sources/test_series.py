"""Files that hold several images, frames or channels."""

import json
import pickle

import numpy as np
import pytest
import tifffile
import zarr
from click.testing import CliRunner
from PIL import Image

from gigactf.cli.info import info
from gigactf.errors import ImageError
from gigactf.sources import open_image
from tests.sources import slide_writers
from tests.sources.samples import SAMPLES
from tests.sources.writers import noise, read_all

IMAGES = {
    "macro image": noise(200, 500, seed=1),
    "macrophages": noise(100, 120, seed=2),
    "scan": noise(256, 300, seed=3),
    "slide.vsi - label": noise(400, 400, seed=4),
}


def ome_tiff(folder, images=IMAGES):
    with tifffile.TiffWriter(folder / "a.ome.tif") as tiff:
        for name, data in images.items():
            tiff.write(data, metadata={"Name": name} | ({"PhysicalSizeX": 0.5} if name == "scan" else {}))
    return folder / "a.ome.tif"


def ome_zarr(folder, images=IMAGES):
    path = folder / "a.zarr"
    zarr.open_group(path, mode="w", zarr_format=2).attrs["bioformats2raw.layout"] = 3
    for number, data in enumerate(images.values()):
        slide_writers.write_ome_zarr(path / str(number), data, 2)
    (path / "OME").mkdir()
    entries = "".join(f'<Image Name="{name}"/>' for name in images)
    (path / "OME" / "METADATA.ome.xml").write_text(f'<OME xmlns="ome">{entries}</OME>')
    return path


@pytest.mark.parametrize("write", [ome_tiff, ome_zarr])
def test_the_largest_scan_is_read_and_never_the_label(tmp_path, write):
    path = write(tmp_path)
    source = open_image(path)
    np.testing.assert_array_equal(read_all(source)[0], IMAGES["scan"])
    assert source.info.pixel_size == 5e-7
    assert "macrophages" in source.info.notes[0] and "label" not in source.info.notes[0]
    for series in (1, "1", "macrophages"):
        other = pickle.loads(pickle.dumps(open_image(**open_image(path, series=series).recipe())))
        np.testing.assert_array_equal(read_all(other)[0], IMAGES["macrophages"])
        assert other.fingerprint() != source.fingerprint() and not other.info.notes
    for series, cause in ((3, "label"), (4, "one of 0 .macro image"), ("x", "no single series")):
        with pytest.raises(ImageError, match=cause):
            open_image(path, series=series)


def test_a_file_of_nothing_but_pictures_of_the_glass(tmp_path):
    with pytest.raises(ImageError, match="no scan"):
        open_image(ome_tiff(tmp_path, {"label": noise(), "overview": noise()}))
    assert open_image(ome_tiff(tmp_path, {"label": noise()})).shape == (300, 420)  # a mask may be called so


def test_info_lists_the_series(tmp_path):
    path = str(ome_tiff(tmp_path))
    text = CliRunner().invoke(info, [path]).output
    assert "scan, 300 x 256 (read)" in text and "series 0" in text and "note" in text
    facts = json.loads(CliRunner().invoke(info, [path, "--series", "1", "--nodata", "7", "--json"]).output)
    assert (facts["width"], len(facts["series"]), facts["chosen_series"]) == (120, 4, 1)
    assert facts["nodata"] == "the value 7"


def test_info_shows_the_scanned_area(tmp_path):
    path = slide_writers.write_scn(tmp_path / "a.scn", noise(), 40, 70)
    assert "420 x 300 pixels, from x=70, y=40" in CliRunner().invoke(info, [str(path)]).output


def test_an_image_alone_has_no_other_series(tmp_path):
    path = SAMPLES["svs rgb"](tmp_path).image
    found = open_image(path, series=0).info
    assert not found.series and not found.notes
    with pytest.raises(ImageError, match="no single series 1"):
        open_image(path, series=1)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_the_pages_of_a_plain_tiff_are_series(tmp_path, mode):
    pages = [noise(30, 90), noise(100, 100, seed=1), noise(100, 100, seed=2)]
    first, *others = (Image.fromarray(page).convert(mode) for page in pages)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others)
    assert "3 images" in open_image(tmp_path / "a.tif").info.notes[0]
    for series, page in ((None, 1), (2, 2)):
        np.testing.assert_array_equal(read_all(open_image(tmp_path / "a.tif", series=series))[0], pages[page])


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_further_frames_are_noted(tmp_path, name):
    first, second = (Image.fromarray(noise(20, 20, seed=seed)) for seed in range(2))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    try:
        assert "2 frames" in open_image(tmp_path / name).info.notes[0]
    except ImageError:
        assert name == "a.webp"  # GDAL reads no animated WebP


def test_further_planes_are_noted(tmp_path):
    assert "2 planes" in open_image(SAMPLES["ome-tiff"](tmp_path).image).info.notes[0]


def test_an_imagej_stack_behind_one_page(tmp_path):
    data = noise(bands=5).transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "z.tif", data, imagej=True, truncate=True, metadata={"axes": "ZYX"})
    assert "5 planes" in open_image(tmp_path / "z.tif").info.notes[0]
    tifffile.imwrite(tmp_path / "c.tif", data, imagej=True, truncate=True, metadata={"axes": "CYX"})
    with pytest.raises(ImageError, match="no pages of their own"):
        open_image(tmp_path / "c.tif")


@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_a_colour_table_on_one_of_several_channels_is_for_display(tmp_path, kind):
    data, table = noise(bands=2), np.tile(np.arange(256, dtype=np.uint16) * 256, (3, 1))
    metadata = {"axes": "CYX"} | (
        {"Channel": {"Name": ["DAPI", "CK"]}} if kind == "ome" else {"Labels": ["DAPI", "CK"]}
    )
    tifffile.imwrite(tmp_path / "a.tif", data.transpose(2, 0, 1), colormap=table, metadata=metadata, **{kind: True})
    source = open_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(read_all(source)[0], data)
    assert source.info.band_names == ("DAPI", "CK")


def test_a_channel_axis_of_another_name(tmp_path):
    group = zarr.open_group(slide_writers.write_ome_zarr(tmp_path / "a.zarr", noise()))
    ome = group.attrs["ome"]
    ome["multiscales"][0]["axes"][1] = {"name": "stain", "type": "channel"}
    group.attrs["ome"] = ome
    np.testing.assert_array_equal(read_all(open_image(tmp_path / "a.zarr"))[0], noise())

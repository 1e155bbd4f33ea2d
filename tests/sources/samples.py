"""One generated image of each kind, with what reading it must give."""

from dataclasses import dataclass, field
from functools import partial

import dask.array
import imagecodecs
import numpy as np
import rasterio
import tifffile
from PIL import Image

from gigactf.grid import Window
from tests.sources import slide_writers as slides
from tests.sources.writers import noise, set_tags, shifted, smooth, spans, write_raster, write_tiff, write_vrt

SLIDE = {"pixel_size": 5e-7}
MAP = {"pixel_size": 10.0}
COLOURS = noise(1, 256)[0]


@dataclass
class Sample:
    image: object
    data: np.ndarray
    invalid: object = np.s_[:0, :0]
    tolerance: int = 0
    levels: int = 1
    pixel_size: float | None = None
    striped: bool = False
    options: dict = field(default_factory=dict)

    @property
    def valid(self):
        valid = np.ones(self.data.shape[:2], bool)
        valid[self.invalid] = False
        return valid


def tiff(folder, shape=(300, 420, 3), dtype="uint8", name="a.tif", striped=False, **options):
    data = noise(*shape, dtype)
    return Sample(write_tiff(folder / name, data, **options), data, striped=striped)


def planar(folder, striped=False, **options):
    data = noise(600, 1100, 4, "int16")
    layout = {"planarconfig": "separate", "photometric": "minisblack", "metadata": None}
    tifffile.imwrite(folder / "a.tif", data.transpose(2, 0, 1), **layout, **options)
    return Sample(folder / "a.tif", data, striped=striped)


def bands_as_pages(folder):
    data = noise(bands=5)
    tifffile.imwrite(folder / "a.tif", data.transpose(2, 0, 1))
    return Sample(folder / "a.tif", data)


def one_bit(folder):
    data = noise(bands=1) > 128
    return Sample(write_tiff(folder / "a.tif", data), data.astype(np.uint8))


def sparse(folder):
    data = noise(600, 600)
    path = write_tiff(folder / "a.tif", data, tile=(256, 256), compression="zlib")
    sizes = spans(path)[1]
    return Sample(set_tags(path, TileByteCounts=[sizes[0], 0, *sizes[2:]]), data, np.s_[:256, 256:512])


def sparse_strips(folder):
    data = noise(700, 1100)
    path = write_tiff(folder / "a.tif", data, rowsperstrip=100, compression="zstd")
    return Sample(set_tags(path, StripByteCounts=[*spans(path)[1][:-1], 0]), data, np.s_[600:], striped=True)


def jpeg_tiff(folder, **profile):
    data = smooth()
    return Sample(
        write_raster(folder / "a.tif", data, compress="jpeg", jpeg_quality=95, **profile), data, tolerance=8, **MAP
    )


def svs(folder, encode, compression, photometric="rgb"):
    data = smooth(400, 520)
    path = slides.write_svs(folder / "a.svs", data, encode, compression, photometric)
    return Sample(path, data, tolerance=8, levels=2, **SLIDE)


def slide(folder, write, name, levels=1, bands=3, invalid=np.s_[:0]):
    data = noise(320, 448, bands)
    return Sample(write(folder / name, data), data, invalid, levels=levels, **SLIDE)


def scn(folder):
    data = noise()
    whole = np.pad(data, [(40, 0), (0, 0), (0, 0)])
    return Sample(slides.write_scn(folder / "a.scn", data, 40, 0), whole, np.s_[:40], **SLIDE)


def with_nodata(folder, dtype, value, bands, **profile):
    data = noise(bands=bands, dtype=dtype)
    data[50:90, 200:] = value
    return Sample(write_raster(folder / "a.tif", data, **profile), data, np.s_[50:90, 200:], **MAP)


def with_alpha(folder, dtype):
    data = noise(bands=4, dtype=dtype)
    data[..., 3] = np.iinfo(dtype).max
    data[:100, :, 3] = 0
    return Sample(
        write_raster(folder / "a.tif", data, photometric="rgb", alpha="yes"), data[..., :3], np.s_[:100], **MAP
    )


def with_mask(folder, internal):
    data, mask = noise(), np.full((300, 420), 255, np.uint8)
    mask[:, 300:] = 0

    def finish(dataset):
        dataset.write_mask(mask)
        dataset.build_overviews([2])

    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal, TIFF_USE_OVR=not internal):
        path = write_raster(folder / "a.tif", data, finish, tiled=True)
    assert (folder / "a.tif.msk").exists() == (folder / "a.tif.ovr").exists() == (not internal)
    return Sample(path, data, np.s_[:, 300:], levels=2, **MAP)


def scaled(folder):
    def finish(dataset):
        dataset.scales, dataset.offsets = (0.5, 2), (-1, 0)

    data = noise(bands=2, dtype="uint16")
    data[:10] = 0
    expected = (data * (0.5, 2) + (-1, 0)).astype(np.float32)
    return Sample(write_raster(folder / "a.tif", data, finish, nodata=0), expected, np.s_[:10], **MAP)


def palette_tiff(folder, palette=True):
    data = noise(bands=1)
    table = {value: tuple(colour) for value, colour in enumerate(COLOURS)}
    path = write_raster(folder / "a.tif", data, lambda dataset: dataset.write_colormap(1, table), photometric="palette")
    return Sample(path, COLOURS[data[..., 0]] if palette else data, options={"palette": palette}, **MAP)


def palette_png(folder, palette=True):
    data = noise(bands=1)
    data[:20] = 0
    picture = Image.fromarray(data[..., 0])
    picture.putpalette(COLOURS.tobytes())
    picture.save(folder / "a.png", transparency=0)
    if palette:
        return Sample(folder / "a.png", COLOURS[data[..., 0]], np.s_[:20])
    return Sample(folder / "a.png", data, options={"palette": False})


def png(folder, shape=(300, 420, 3), dtype="uint8"):
    data = noise(*shape, dtype) * (250 if dtype == "uint16" else 1)
    (folder / "a.png").write_bytes(imagecodecs.png_encode(data, level=1))
    return Sample(folder / "a.png", data)


def png_with_alpha(folder):
    data = noise(bands=4)
    data[:, :30, 3] = 0
    Image.fromarray(data).save(folder / "a.png")
    return Sample(folder / "a.png", data[..., :3], np.s_[:, :30])


def picture(folder, name, size=(300, 420), mode="RGB", tolerance=8, **options):
    data = smooth(*size)
    Image.fromarray(data).convert(mode).save(folder / name, **options)
    return Sample(folder / name, data, tolerance=tolerance)


def raster(folder, name, driver, **profile):
    data = noise()
    return Sample(write_raster(folder / name, data, driver=driver, **profile), data, **MAP)


def vrt(folder, striped=False, **layout):
    data = noise(600, 1200)
    places = {"top.tif": Window(0, 0, 250, 1200), "bottom.tif": Window(250, 0, 600, 1100)}
    for name, place in places.items():
        write_tiff(folder / name, data[place.slices], compression="zstd", **layout)
    return Sample(write_vrt(folder / "a.vrt", data.shape, places), data, np.s_[250:, 1100:], striped=striped)


def mosaic(folder):
    """Three files that overlap, with a no-data collar on the last, and a corner that none covers."""
    data = noise(600, 1300)
    for number, place in enumerate([Window(0, 0, 300, 1300), Window(280, 600, 500, 1300), Window(260, 0, 600, 700)]):
        part = data[place.slices].copy()
        if number == 2:
            part[:30] = 0
        profile = shifted(place.y0, place.x0) | {"nodata": 0, "compress": "zstd"}
        write_raster(folder / f"{number}.tif", part, lambda dataset: dataset.build_overviews([2, 4]), **profile)
    return Sample(folder, data, np.s_[500:, 700:], levels=3, striped=True, options={"mosaic": True}, **MAP)


def band_files(folder, as_list):
    """The last band is stored at half the resolution."""
    data = noise(dtype="uint16")
    data[..., 2] = data[::2, ::2, 2].repeat(2, 0).repeat(2, 1)
    paths = [
        write_raster(folder / f"scene_B{number}.tif", data[::step, ::step, [band]], **shifted(0, 0, step))
        for band, (number, step) in enumerate([(2, 1), (9, 1), (11, 2)])
    ]
    return Sample(paths, data, **MAP) if as_list else Sample(folder, data, options={"mosaic": True}, **MAP)


def array(folder, wrap=np.asarray, **expected):
    data = noise(600, 1100, 2, "float32")
    data[5:9, :, 1] = np.nan
    return Sample(wrap(data), data, np.s_[5:9], **expected)


WIDE = (1100, 1300, 3)
SAMPLES = {
    "tiled": partial(tiff, tile=(256, 256), compression="zlib"),
    "small tiles": partial(tiff, shape=(600, 700, 1), tile=(48, 64), bigtiff=True),
    "any extension": partial(tiff, name="a.dat"),
    "big-endian tiles": partial(
        tiff, dtype="uint16", byteorder=">", tile=(256, 256), compression="lzw", predictor=True
    ),
    "big-endian strips": partial(tiff, shape=WIDE, dtype="uint16", byteorder=">", rowsperstrip=7),
    "webp": partial(tiff, tile=(256, 256), compression="webp", compressionargs={"lossless": True}),
    "16 float bands": partial(tiff, shape=(70, 90, 16), dtype="float32", compression="zlib", predictor=True),
    "narrow strips": partial(tiff, shape=(700, 300, 3), compression="lzw", rowsperstrip=9),
    "wide strips": partial(tiff, shape=WIDE, compression="zstd", rowsperstrip=7, striped=True),
    "tall strips": partial(tiff, shape=WIDE, compression="zstd", rowsperstrip=700, striped=True),
    "one strip": partial(tiff, shape=WIDE, compression="zstd", rowsperstrip=1100),
    "planar raw": planar,
    "planar strips": partial(planar, compression="zstd", rowsperstrip=16, striped=True),
    "planar tiles": partial(planar, tile=(256, 256)),
    "bands as pages": bands_as_pages,
    "one bit": one_bit,
    "sparse tiles": sparse,
    "sparse strips": sparse_strips,
    "jpeg tiles": partial(jpeg_tiff, tiled=True, photometric="ycbcr"),
    "jpeg strips": jpeg_tiff,
    "jpeg planes": partial(jpeg_tiff, interleave="band"),
    "svs ycbcr": partial(svs, encode=partial(imagecodecs.jpeg_encode, level=95), compression=7, photometric="ycbcr"),
    "svs rgb": partial(svs, encode=slides.rgb_coded_jpeg, compression=7),
    "svs 33003": partial(svs, encode=slides.ycbcr_jpeg2000, compression=33003),
    "svs 33005": partial(svs, encode=slides.jpeg2000, compression=33005),
    "philips": partial(slide, write=slides.write_philips, name="a.tiff", levels=2),
    "bif": partial(slide, write=slides.write_bif, name="a.bif"),
    "ventana tiff": partial(slide, write=slides.write_bif, name="a.tif"),
    "mrxs": partial(slide, write=slides.write_mrxs, name="a.mrxs", invalid=np.s_[:64, :64]),
    "dicom": partial(slide, write=slides.write_dicom, name="a", levels=2),
    "scn": scn,
    "qptiff": partial(slide, write=partial(slides.write_qptiff, names="AB"), name="a.qptiff", levels=2, bands=2),
    "ome-tiff": partial(slide, write=partial(slides.write_ome_tiff, names=[*"ABC"]), name="a.ome.tif", levels=2),
    "ome-zarr 0.5": partial(slide, write=slides.write_ome_zarr, name="a.ome.zarr", levels=2),
    "ome-zarr 0.4": partial(slide, write=partial(slides.write_ome_zarr, zarr_format=2), name="a", levels=2, bands=1),
    "nodata 0": partial(with_nodata, dtype="uint8", value=0, bands=3, nodata=0),
    "nodata -9999": partial(with_nodata, dtype="int16", value=-9999, bands=8, nodata=-9999),
    "nan": partial(with_nodata, dtype="float64", value=np.nan, bands=1),
    "alpha": partial(with_alpha, dtype="uint8"),
    "16-bit alpha": partial(with_alpha, dtype="uint16"),
    "internal mask": partial(with_mask, internal=True),
    "msk and ovr": partial(with_mask, internal=False),
    "scale and offset": scaled,
    "palette tiff": palette_tiff,
    "palette tiff as mask": partial(palette_tiff, palette=False),
    "palette png": palette_png,
    "palette png as mask": partial(palette_png, palette=False),
    "png": png,
    "large png": partial(png, shape=(1100, 1300, 1)),
    "16-bit grey png": partial(png, shape=(300, 420, 1), dtype="uint16"),
    "16-bit colour png": partial(png, dtype="uint16"),
    "png with alpha": png_with_alpha,
    "png with world file": partial(raster, name="a.png", driver="PNG", worldfile="yes"),
    "jpeg": partial(picture, name="a.jpg", quality=95),
    "large progressive jpeg": partial(picture, name="a.jpg", size=(600, 1100), quality=95, progressive=True),
    "cmyk jpeg": partial(picture, name="a.jpg", mode="CMYK", quality=95),
    "cmyk tiff": partial(picture, name="a.tif", mode="CMYK"),
    "bmp": partial(picture, name="a.bmp", tolerance=0),
    "webp file": partial(picture, name="a.webp", tolerance=0, lossless=True),
    "jp2": partial(raster, name="a.jp2", driver="JP2OpenJPEG", reversible="yes", quality=100, resolutions=1),
    "erdas": partial(raster, name="a.img", driver="HFA"),
    "cog": partial(raster, name="a.tif", driver="COG"),
    "vrt of tiles": partial(vrt, tile=(256, 256)),
    "vrt of strips": partial(vrt, rowsperstrip=4, striped=True),
    "mosaic": mosaic,
    "list of bands": partial(band_files, as_list=True),
    "folder of bands": partial(band_files, as_list=False),
    "array": array,
    "big-endian array": partial(array, wrap=lambda data: data.astype(">f4")),
    "masked array": partial(array, wrap=lambda data: np.ma.array(np.nan_to_num(data), mask=np.isnan(data))),
    "dask array": partial(array, wrap=partial(dask.array.from_array, chunks=(300, 400, 1))),
    "dask array in rows": partial(array, wrap=partial(dask.array.from_array, chunks=(100, -1, -1)), striped=True),
}

"""Pictures to test with, and plain ways to store them."""

import warnings

import numpy as np
import rasterio
import tifffile
from rasterio import Affine

from gigactf.grid import Window

UTM = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 4_000_000)}


def noise(height=300, width=420, bands=3, dtype="uint8", seed=0):
    """No two places look alike, and no value is 0."""
    return np.random.default_rng(seed).integers(1, 250, (height, width, bands), np.uint8).astype(dtype)


def smooth(height=300, width=420):
    """Survives JPEG, and each band differs from the others."""
    y, x = np.mgrid[:height, :width]
    waves = [60 + 40 * np.sin(x / 23), 128 + 90 * np.cos(y / 31), 190 + 50 * np.sin((x + y) / 47)]
    return np.dstack(waves).astype(np.uint8)


def read_all(source, level=0):
    """Data and validity, the latter always as an array."""
    data, valid = source.read(level, Window.of(source.info.levels[level].shape))
    return data, np.ones(data.shape[:2], bool) if valid is None else valid


def shifted(rows, columns, size=1):
    return UTM | {"transform": UTM["transform"] @ Affine.translation(columns, rows) @ Affine.scale(size)}


def write_tiff(path, data, **options):
    kind = {"photometric": "rgb"} if data.shape[2] == 3 else {"photometric": "minisblack"}
    if data.shape[2] > 1:
        kind["planarconfig"] = "contig"
    tifffile.imwrite(path, data if data.shape[2] > 1 else data[..., 0], **{"metadata": None} | kind | options)
    return path


def write_raster(path, data, finish=None, **profile):
    """Through GDAL; `finish` gets the open dataset."""
    height, width, count = data.shape
    profile = {"driver": "GTiff", "height": height, "width": width, "count": count, "dtype": data.dtype} | UTM | profile
    with warnings.catch_warnings(action="ignore"), rasterio.open(path, "w", **profile) as dataset:
        dataset.write(data.transpose(2, 0, 1))
        if finish:
            finish(dataset)
    return path


def write_vrt(path, shape, places, bands=3):
    """`places` gives each file's window."""
    sources = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename><SourceBand>{{0}}</SourceBand>'
        f'<SrcRect xOff="0" yOff="0" xSize="{w.shape[1]}" ySize="{w.shape[0]}"/>'
        f'<DstRect xOff="{w.x0}" yOff="{w.y0}" xSize="{w.shape[1]}" ySize="{w.shape[0]}"/></SimpleSource>'
        for name, w in places.items()
    )
    band = '<VRTRasterBand dataType="Byte" band="{0}">' + sources + "</VRTRasterBand>"
    body = "".join(band.format(number + 1) for number in range(bands))
    path.write_text(f'<VRTDataset rasterXSize="{shape[1]}" rasterYSize="{shape[0]}">{body}</VRTDataset>')
    return path


def tiles_of(data, side):
    """Padded, row by row."""
    padded = np.pad(data, [(0, -data.shape[0] % side), (0, -data.shape[1] % side), (0, 0)], "edge")
    return [padded[tile.slices] for tile in Window.of(padded.shape).split(side, side)]


def set_tags(path, page=0, **values):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in values.items():
            tiff.pages[page].tags[name].overwrite(value)
    return path


def spans(path):
    with tifffile.TiffFile(path) as tiff:
        return list(tiff.pages.first.dataoffsets), list(tiff.pages.first.databytecounts)


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)
    return path

"""netCDF, through GDAL. The variables on one grid are the bands of an image, and each grid is a series."""

from __future__ import annotations

from dataclasses import replace

from scipy.io import netcdf_file

from gigactf import storage
from gigactf.sources.base import Series
from gigactf.sources.gdal import GdalReader, open_dataset
from gigactf.sources.options import Options
from gigactf.sources.reader import Reader
from gigactf.sources.series import choose_series, record_series
from gigactf.sources.settling import settle
from gigactf.sources.stack import stack_on_one_grid


def open_netcdf(path: str, options: Options) -> Reader:
    _check_length(path)
    with open_dataset(path, "netCDF") as dataset:
        listed = [name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
        if not (listed or dataset.count):
            raise ValueError("it has no variable of rows and columns")
        variables = {name.rsplit(":", 1)[1]: name for name in listed} or {dataset.tags(1)["NETCDF_VARNAME"]: path}
    grids: dict[object, dict[str, Reader]] = {}
    for variable, name in variables.items():
        reader = settle(GdalReader(name, "netCDF"), Options(nodata=options.nodata))
        grids.setdefault((reader.header.levels[0].shape, reader.header.geo), {})[variable] = reader
    images = list(grids.values())
    series = [Series(" ".join(image), next(iter(image.values())).header.levels[0].shape) for image in images]
    chosen = choose_series(series, options.series)
    image = stack_on_one_grid(images[chosen])
    image.header = replace(image.header, format="netCDF", details={})
    for variable, layer in images[chosen].items():
        if (steps := len(layer.header.roles)) > 1:
            image.header.notes += (f"the {steps} steps of {variable} in time, depth or wavelength are read as bands",)
    record_series(image.header, series, chosen, options.series)
    return image


def _check_length(path: str) -> None:
    """GDAL gives zeros for what a classic file lacks. SciPy maps each variable, and fails on one that is not whole."""
    if storage.read_range(path, 0, 4) in (b"CDF\1", b"CDF\2"):
        try:
            with open(path, "rb") as file:
                netcdf_file(file, mmap=True).close()
        except (ValueError, IndexError):
            raise ValueError("it is cut short or damaged; copy it again") from None

"""What an export is asked for: its format, its options and its classes."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

from gigactf import storage
from gigactf.annotations.names import fold
from gigactf.annotations.text import listing
from gigactf.classes import LabelClass
from gigactf.errors import GigactfError
from gigactf.results.result import Result

# The first ending that fits counts.
ENDINGS = {
    "GeoJSON": (".geojson", ".geojson.gz", ".json"),
    "GeoPackage": (".gpkg",),
    "Shapefile": (".shp",),
    "FlatGeobuf": (".fgb",),
    "OME-TIFF": (".ome.tif", ".ome.tiff"),
    "COG": (".tif", ".tiff"),
    "OME-Zarr": (".ome.zarr", ".zarr"),
    "HDF5": (".h5", ".hdf5"),
    "CSV": (".csv",),
}
USUAL = ".geojson, .geojson.gz, .gpkg, .shp, .fgb, .tif, .ome.tif, .ome.zarr, or with --tile .h5 or .csv"
VECTORS = ("GeoJSON", "GeoPackage", "Shapefile", "FlatGeobuf")
TILES = ("HDF5", "CSV")


class Request(NamedTuple):
    """The options of `gigactf.export_result`. One that was not given is None or False."""

    classes: tuple[str | int, ...]
    min_area: str | float | None
    simplify: str | float | None
    coordinates: str | None
    confidence: bool
    probabilities: bool
    image_grid: bool
    canvas: bool
    ome_version: str | None
    uncertain: int | None
    size: str | float | None
    sample: int | None
    seed: int | None
    tile: int | None
    scale: str | float | None
    overlap: int | None
    min_share: float | None
    clam: bool

    def format_for(self, path: str, name: str | None = None) -> str:
        """The format that the ending of `name`, or else of `path`, stands for, if all the options suit it."""
        kind = format_of(name or path)
        if kind is None:
            raise GigactfError(f"{storage.public(path)}: its ending names no format; use {USUAL}")
        if problem := self._conflict(kind):
            raise GigactfError(f"{storage.public(path)}: {problem}")
        return kind

    def _conflict(self, kind: str) -> str | None:
        """No option is ignored in silence."""
        values = self._asdict() | {"class": self.classes or None}
        given = {name for name, value in values.items() if value is not None and value is not False}
        shapes, tiles = kind in VECTORS, kind in TILES
        squares, points = "uncertain" in given, "sample" in given
        rasters = "is for rasters; write a .tif, .ome.tif or .ome.zarr"
        rules = (
            (("confidence", "image_grid", "canvas"), not (shapes or tiles), rasters),
            (("probabilities",), kind == "COG", "is for a TIFF with a band for each class; write a .tif"),
            (
                ("confidence", "image_grid", "min_area"),
                not self.probabilities,
                "does not go with --probabilities; leave one out",
            ),
            (("simplify", "uncertain", "sample"), shapes, "is for shapes; write a .geojson or .gpkg"),
            (("tile", "scale", "overlap", "min_share"), tiles, "is for tiles; write a .h5 or .csv"),
            (("coordinates",), kind == "GeoJSON", "is for GeoJSON; leave it out"),
            (("ome_version",), kind == "OME-Zarr", "is for OME-Zarr; write an .ome.zarr"),
            (("clam",), kind == "HDF5", "is for the .h5 files of --tile; leave it out"),
            (("uncertain", "sample"), kind != "FlatGeobuf", "needs a file that gigactf reads back; write a .gpkg"),
            (("min_area", "simplify", "sample"), not squares, "does not go with --uncertain; leave one out"),
            (("min_area", "simplify", "class"), not points, "does not go with --sample; leave one out"),
            (("size",), squares, "is the side of the squares of --uncertain; give both or neither"),
            (("seed",), points, "chooses the points of --sample; give both or neither"),
            (("uncertain",), _whole(self.uncertain, 1), "is a number of squares; give 1 or more"),
            (("sample",), _whole(self.sample, 1), "is a number of points; give 100 for each class, or more"),
            (("seed",), _whole(self.seed, 0), "is a whole number; give 0 or more"),
            (("tile",), _whole(self.tile, 1), "is a side in pixels; give 1 or more"),
            (("overlap",), _whole(self.overlap, 0, self.tile), "is in pixels; give from 0 to less than --tile"),
            (("min_share",), 0 <= (self.min_share or 0) <= 1, "is a part of a tile; give 0 to 1, such as 0.25"),
            (("coordinates",), self.coordinates in ("pixels", "map"), "is not known; give pixels or map"),
            (("ome_version",), self.ome_version in ("0.4", "0.5"), "is not known; give 0.4 or 0.5"),
        )
        for options, allowed, reason in rules:
            if not allowed and (wrong := given.intersection(options)):
                return f"--{min(wrong).replace('_', '-')} {reason}"
        if tiles and self.tile is None:
            return "this format holds tiles; give --tile their side, or use 'gigactf measure' for a table of areas"
        return None


def format_of(path: str) -> str | None:
    name = storage.name_of(path).lower()
    return next((kind for kind, endings in ENDINGS.items() if name.endswith(endings)), None)


def names_a_file(path: str) -> bool:
    """Whether a path that should be a folder is a file, or ends as one."""
    return format_of(path) is not None or (storage.exists(path) and not storage.is_folder(path))


def chosen_classes(result: Result, wanted: Sequence[str | int], option: str = "--class") -> list[LabelClass]:
    """By name or id, in the result's order; all if none is wanted."""
    known = {str(c.id): c for c in result.classes} | {fold(c.name): c for c in result.classes}
    picked = set()
    for name in wanted:
        match = next((c for c in result.classes if c.id == name), known.get(fold(str(name))))
        if match is None:
            has = listing((c.name for c in result.classes), 12)
            raise GigactfError(f"{storage.public(result.path)}: it has no class {name!r}; give {option} one of: {has}")
        picked.add(match)
    return [c for c in result.classes if c in picked or not wanted]


def _whole(value: float | None, least: int, limit: int | None = None) -> bool:
    return isinstance(value, Integral) and least <= int(value) and (limit is None or int(value) < limit)

"""From a file's ending and the options to the code that writes it. Each format imports its own libraries."""

from __future__ import annotations

from typing import NamedTuple

from gigactf import storage
from gigactf.annotations.names import fold
from gigactf.annotations.text import listing
from gigactf.classes import LabelClass
from gigactf.errors import GigactfError
from gigactf.export.amounts import parse_area, parse_pixels
from gigactf.export.grids import LabelGrid
from gigactf.export.targets import FILE, FOLDER, check_target, sweep_beside
from gigactf.grid import Window
from gigactf.results.result import Result

QUPATH_SHAPES = 5000  # more annotations make QuPath slow

# The first ending that fits counts.
ENDINGS = {
    "GeoJSON": (".geojson", ".geojson.gz", ".json"),
    "GeoPackage": (".gpkg",),
    "OME-TIFF": (".ome.tif", ".ome.tiff"),
    "COG": (".tif", ".tiff"),
    "OME-Zarr": (".zarr",),
}
VECTORS = ("GeoJSON", "GeoPackage")


class Request(NamedTuple):
    classes: tuple[str | int, ...]
    min_area: str | float | None
    simplify: str | float | None
    coordinates: str | None
    confidence: bool
    image_grid: bool
    canvas: bool
    uncertain: int | None
    size: str | float | None


class Exported(NamedTuple):
    path: str
    content: str  # in words
    shapes: int | None  # None for a raster
    notes: list[str]


def write(result: Result, path: str, request: Request, overwrite: bool) -> Exported:
    name = storage.name_of(path).lower()
    kind = next((kind for kind, endings in ENDINGS.items() if name.endswith(endings)), None)
    if kind is None:
        raise GigactfError(
            f"{storage.public(path)}: its ending names no format; "
            "use .geojson, .geojson.gz, .gpkg, .tif, .ome.tif or .ome.zarr"
        )
    if problem := _conflict(result, kind, request):
        raise GigactfError(f"{storage.public(path)}: {problem}")
    classes = _chosen(result, request.classes)
    check_target(result, path, overwrite, FOLDER if kind == "OME-Zarr" else FILE)
    sweep_beside(path)
    exported = (_write_shapes if kind in VECTORS else _write_raster)(result, path, kind, request, classes)
    return exported._replace(notes=result.caveats() + exported.notes)


def _conflict(result: Result, kind: str, request: Request) -> str | None:
    """No option is ignored in silence."""
    given = {name for name, value in request._asdict().items() if value is not None and value is not False}
    shapes, squares = kind in VECTORS, request.uncertain is not None
    rules = (
        (("confidence", "image_grid", "canvas"), not shapes, "is for rasters; write a .tif, .ome.tif or .ome.zarr"),
        (("simplify", "uncertain"), shapes, "is for shapes; write a .geojson or .gpkg"),
        (("coordinates",), kind == "GeoJSON", "is for GeoJSON; leave it out"),
        (("min_area", "simplify"), not squares, "does not go with --uncertain; leave one out"),
        (("size",), squares, "is the side of the squares of --uncertain; give both or neither"),
        (("uncertain",), (request.uncertain or 0) > 0, "is a number of squares; give 1 or more"),
        (("coordinates",), request.coordinates in ("pixels", "map"), "is not known; give pixels or map"),
        (("coordinates",), request.coordinates != "map" or result.geo, "map needs a georeferenced image; give pixels"),
    )
    for options, allowed, reason in rules:
        if not allowed and (wrong := given.intersection(options)):
            return f"--{min(wrong).replace('_', '-')} {reason}"
    return None


def _chosen(result: Result, wanted: tuple[str | int, ...]) -> list[LabelClass]:
    known = {str(c.id): c for c in result.classes} | {fold(c.name): c for c in result.classes}
    picked = set()
    for name in wanted:
        match = next((c for c in result.classes if c.id == name), known.get(fold(str(name))))
        if match is None:
            has = listing((c.name for c in result.classes), 12)
            raise GigactfError(f"{storage.public(result.path)}: it has no class {name!r}; give --class one of: {has}")
        picked.add(match)
    return [c for c in result.classes if c in picked or not wanted]


def _labels(
    result: Result, request: Request, classes: list[LabelClass], most: int | None = None
) -> tuple[LabelGrid, list[str]]:
    """The labels to export, and notes on how they differ. Specks go first, so that they may join any class."""
    grid, ids, notes = LabelGrid.of(result), [c.id for c in classes], []
    least = None if request.min_area is None else parse_area(request.min_area, "--min-area", result)
    if least.value if least else most:
        from gigactf.export.objects import Objects
        from gigactf.export.specks import sieve, sieve_to_count

        objects = Objects(grid)
        sieved = sieve(result, objects, least) if least else sieve_to_count(result, objects, ids, most or 0)
        if sieved and sieved.specks:
            grid, limit = sieved.grid, request.min_area if least else f"{sieved.least.value}px"
            why = "" if least else f" QuPath is slow with over {most:,} shapes; --min-area 0 keeps them all."
            notes.append(
                f"Dropped {sieved.specks:,} specks under {limit}, changing {sieved.changed:.2%} of the area.{why}"
            )
    return grid.only(ids) if request.classes else grid, notes


def _write_shapes(result: Result, path: str, kind: str, request: Request, classes: list[LabelClass]) -> Exported:
    from gigactf.export import uncertain
    from gigactf.export.features import class_layer, uncertain_layer
    from gigactf.export.objects import Objects
    from gigactf.export.vector_files import write_geojson, write_geopackage

    qupath = kind == "GeoJSON" and (request.coordinates == "pixels" or result.geo is None)
    if request.uncertain:
        pixels = None if request.size is None else parse_pixels(request.size, "--size", result)
        side = uncertain.square_side(result, pixels)
        grid, notes = _labels(result, request, classes)
        squares = uncertain.most_uncertain(result, grid, request.uncertain, side)
        if len(squares) < request.uncertain:
            found = f"Only {len(squares):,}" if squares else "None"
            notes.append(f"{found} of the image's squares hold a label that is in doubt.")
        layer = uncertain_layer(result, grid, squares, qupath)
    else:
        tolerance = parse_pixels(request.simplify or 0, "--simplify", result)
        grid, notes = _labels(result, request, classes, QUPATH_SHAPES if qupath else None)
        layer = class_layer(result, Objects(grid), tolerance, qupath)
    crs = None if qupath or result.geo is None else result.geo.crs
    count = (write_geojson if kind == "GeoJSON" else write_geopackage)(path, layer, crs)
    where = "for QuPath" if qupath else "in the image's CRS" if result.geo else "in pixels, with y upwards"
    return Exported(path, f"{count:,} shape{'s' * (count != 1)} {where}", count, notes)


def _write_raster(result: Result, path: str, kind: str, request: Request, classes: list[LabelClass]) -> Exported:
    from gigactf.export.pyramid import Raster

    grid, notes = _labels(result, request, classes)
    whole = Window.of(result.image_shape)
    frame = whole if request.canvas or result.geo else result.scanned
    raster = Raster.of(result, grid, classes, request.confidence, request.image_grid, frame)
    if frame != whole:
        notes.append(
            f"It covers the scanned area, as QuPath does: {frame.shape[1]} x {frame.shape[0]} px "
            f"from x {frame.x0}, y {frame.y0}. --canvas covers the whole slide."
        )
    if kind == "OME-Zarr":
        from gigactf.export.ome_zarr import write_ome_zarr

        write_ome_zarr(path, raster)
        if result.geo:
            notes.append("OME-Zarr has no place for a CRS; a .tif keeps it.")
    else:
        from gigactf.export.tiffs import write_cog, write_ome_tiff

        (write_cog if kind == "COG" else write_ome_tiff)(path, raster)
    plane = "confidence" if request.confidence else "labels"
    return Exported(path, f"{kind} of the {plane}, {raster.shape[1]} x {raster.shape[0]} px", None, notes)

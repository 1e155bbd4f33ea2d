"""From a file's ending and the options to the code that writes it. Each format imports its own libraries."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from gigactf import storage
from gigactf.annotations.text import listing
from gigactf.classes import LabelClass
from gigactf.errors import GigactfError
from gigactf.export.amounts import parse_area, parse_pixels
from gigactf.export.cohorts import Cohort, CohortError
from gigactf.export.grids import LabelGrid
from gigactf.export.request import ENDINGS, TILES, USUAL, VECTORS, Request, chosen_classes, names_a_file
from gigactf.export.targets import FILE, FOLDERS, check_target, shapefile_parts, sweep_beside
from gigactf.features.input_spec import SAME_SCALE
from gigactf.grid import Window
from gigactf.ownership import Kind
from gigactf.results.result import Result

if TYPE_CHECKING:
    from gigactf.export.specks import Sieved

QUPATH_SHAPES = 5000  # more annotations make QuPath slow
OME_VERSION = "0.5"


class Exported(NamedTuple):
    path: str
    content: str  # in words
    shapes: int | None  # polygons, points or tiles; None for a raster
    notes: list[str]


def write(result: Result, path: str, request: Request, overwrite: bool, sweep: bool = True) -> Exported:
    kind = request.format_for(path)
    classes = chosen_classes(result, request.classes)
    for target, owned_as in _targets(path, kind).items():
        check_target(result, target, overwrite, owned_as)
    if sweep:
        sweep_beside(path)
    writer = _write_shapes if kind in VECTORS else _write_tiles if kind in TILES else _write_raster
    exported = writer(result, path, kind, request, classes)
    return exported._replace(notes=result.caveats() + exported.notes)


def write_each(
    results: Result | Cohort, folder: str, ending: str | None, request: Request, overwrite: bool
) -> Exported:
    """Into `folder`, a file for each result, named after its stem."""
    if isinstance(results, Result):
        out, _, stem = results.path.rpartition("/" if storage.is_remote(results.path) else os.sep)
        results = Cohort(out or os.sep, [stem], [])
    if names_a_file(folder):
        raise GigactfError(
            f"{storage.public(folder)}: this names a file, but {storage.public(results.path)} holds the results of "
            f"images; name one, such as {storage.public(storage.join(results.path, results.stems[0]))}, "
            "or give -o a folder and --format"
        )
    ending = "." + (ending or ("geojson" if request.tile is None else "h5")).lower().lstrip(".")
    if not any(ending in endings for endings in ENDINGS.values()):
        raise GigactfError(f"--format {ending[1:]} is not known; use {USUAL}")
    # The names under which TRIDENT and CLAM look for them.
    suffix = "_patches" if request.format_for(folder, ending) == "HDF5" and not request.clam else ""

    def write_one(result: Result) -> Exported:
        path = storage.join(folder, f"{storage.name_of(result.path)}{suffix}{ending}")
        return write(result, path, request, overwrite, sweep=False)

    sweep_beside(storage.join(folder, ending))
    done, errors = results.each(write_one)
    stems_by_note: dict[str, list[str]] = {}
    for stem, exported in done.items():
        for note in exported.notes:
            stems_by_note.setdefault(note, []).append(stem)
    notes = results.notes + [f"{listing(stems, 3)}: {note}" for note, stems in stems_by_note.items()]
    counts = [exported.shapes for exported in done.values() if exported.shapes is not None]
    content = f"{_counted(len(done), 'file')} named STEM{suffix}{ending}"
    if counts:
        content += f", with {_counted(sum(counts), _noun(request))}"
    exported = Exported(folder, content, sum(counts) if counts else None, notes)
    if errors:
        raise CohortError(errors, exported if done else None)
    return exported


def _targets(path: str, kind: str) -> dict[str, Kind]:
    """The files that an export would replace."""
    if kind == "Shapefile":
        return shapefile_parts(path)
    if kind == "CSV":
        from gigactf.export.tile_files import TABLE

        return {path: TABLE}
    return {path: FOLDERS[OME_VERSION] if kind == "OME-Zarr" else FILE}


def _noun(request: Request) -> str:
    return "tile" if request.tile else "point" if request.sample else "shape"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _labels(result: Result, request: Request) -> tuple[LabelGrid, list[str]]:
    """The labels without the specks under --min-area, and a note on those. They may join any class."""
    grid = LabelGrid.of(result)
    least = parse_area(request.min_area or 0, "--min-area", result)
    if not least.value:
        return grid, []
    from gigactf.export.objects import Objects
    from gigactf.export.specks import sieve

    sieved = sieve(Objects(grid), least)
    return (sieved.grid, [_dropped(sieved, request.min_area)]) if sieved.specks else (grid, [])


def _chosen_labels(result: Result, request: Request, classes: list[LabelClass]) -> tuple[LabelGrid, list[str]]:
    grid, notes = _labels(result, request)
    return grid.only([c.id for c in classes]) if request.classes else grid, notes


def _labels_for_qupath(
    result: Result, request: Request, classes: list[LabelClass]
) -> tuple[LabelGrid, float, list[str]]:
    """Also the tolerance of their outlines. What the options leave open is chosen so that QuPath stays quick."""
    from gigactf.export.generalising import VERTICES, generalise

    (grid, notes), ids = _labels(result, request), [c.id for c in classes]
    tolerance = parse_pixels(request.simplify or 0, "--simplify", result)
    shapes = QUPATH_SHAPES if request.min_area is None else None
    # Whoever asks to keep every object wants them exact.
    as_asked = request.simplify is not None or not (
        shapes or parse_area(request.min_area or 0, "--min-area", result).value
    )
    simple = generalise(grid, ids, shapes, None if as_asked else VERTICES)
    if simple.sieved and simple.sieved.specks:
        notes.append(
            f"{_dropped(simple.sieved, f'{simple.sieved.least.value}px')} "
            f"QuPath is slow with over {QUPATH_SHAPES:,} shapes; --min-area 0 keeps them all."
        )
    if simple.tolerance:
        notes.append(
            f"Outlines follow a grid of {simple.grid.scale:.4g}px, on which {simple.changed:.2%} of the area has "
            f"another class in all, and are simplified by {simple.tolerance:.4g}px. "
            f"QuPath is slow with over {VERTICES:,} vertices; --simplify 0 keeps them all."
        )
    return simple.grid.only(ids) if request.classes else simple.grid, simple.tolerance or tolerance, notes


def _dropped(sieved: Sieved, limit: str | float | None) -> str:
    return f"Dropped {sieved.specks:,} specks under {limit}, changing {sieved.changed:.2%} of the area."


def _write_shapes(result: Result, path: str, kind: str, request: Request, classes: list[LabelClass]) -> Exported:
    from gigactf.export import features, sampling, uncertain, vector_files
    from gigactf.export.objects import Objects

    if request.coordinates == "map" and result.geo is None:
        raise GigactfError(f"{storage.public(path)}: --coordinates map needs a georeferenced image; give pixels")
    qupath = kind == "GeoJSON" and (request.coordinates == "pixels" or result.geo is None)
    if request.sample:
        layer = features.sample_layer(result, *sampling.draw(result, request.sample, request.seed or 0), qupath)
        notes = ["Give each point its true class, without looking at the labels; then run 'gigactf assess'."]
    elif request.uncertain:
        pixels = None if request.size is None else parse_pixels(request.size, "--size", result)
        side = uncertain.square_side(result, pixels)
        grid, notes = _chosen_labels(result, request, classes)
        squares = uncertain.most_uncertain(result, grid, request.uncertain, side)
        if len(squares) < request.uncertain:
            found = f"Only {len(squares):,}" if squares else "None"
            notes.append(f"{found} of the image's squares hold a label that is in doubt.")
        layer = features.uncertain_layer(result, grid, squares, qupath)
    elif qupath:
        grid, tolerance, notes = _labels_for_qupath(result, request, classes)
        layer = features.class_layer(result, Objects(grid), tolerance, qupath)
    else:
        tolerance = parse_pixels(request.simplify or 0, "--simplify", result)
        grid, notes = _chosen_labels(result, request, classes)
        layer = features.class_layer(result, Objects(grid), tolerance, qupath)
    writers = {
        "GeoJSON": vector_files.write_geojson,
        "GeoPackage": vector_files.write_geopackage,
        "Shapefile": vector_files.write_shapefile,
        "FlatGeobuf": vector_files.write_flatgeobuf,
    }
    count = writers[kind](path, layer, None if qupath or result.geo is None else result.geo.crs)
    where = "for QuPath" if qupath else "in the image's CRS" if result.geo else "in pixels, with y upwards"
    return Exported(path, f"{_counted(count, _noun(request))} {where}", count, notes)


def _write_tiles(result: Result, path: str, kind: str, request: Request, classes: list[LabelClass]) -> Exported:
    from gigactf.export.tile_files import h5_attributes, write_h5, write_tile_table
    from gigactf.export.tiling import SHARE, Tiling, find_tiles

    assert request.tile
    tiling = Tiling.of(result, int(request.tile), request.scale, int(request.overlap or 0))
    ids = [c.id for c in classes if request.classes or not c.ignored]
    grid, notes = _chosen_labels(result, request, classes)
    rows = find_tiles(result, grid, ids, tiling, SHARE if request.min_share is None else request.min_share)
    if kind == "CSV":
        count = write_tile_table(path, result, tiling, rows)
    else:
        attributes, limits = h5_attributes(result, tiling, request.clam)
        count, notes = write_h5(path, attributes, rows), notes + limits
    if tiling.side < tiling.size * (1 - SAME_SCALE):
        notes.append("The tiles are finer than the image, so their reader has to enlarge it.")
    if not count:
        notes.append("No tile has that share of these classes; try a lower --min-share or a smaller --tile.")
    return Exported(path, f"{_counted(count, 'tile')} of {tiling.side} image pixels a side", count, notes)


def _write_raster(result: Result, path: str, kind: str, request: Request, classes: list[LabelClass]) -> Exported:
    from gigactf.export.pyramid import Raster

    grid, notes = _chosen_labels(result, request, classes)
    whole = Window.of(result.image_shape)
    frame = whole if request.canvas or result.geo else result.scanned
    if frame != whole:
        notes.append(
            f"It covers the scanned area, as QuPath does: {frame.shape[1]} x {frame.shape[0]} px "
            f"from x {frame.x0}, y {frame.y0}. --canvas covers the whole slide."
        )
    if request.probabilities:
        from gigactf.results.probabilities import write_probabilities

        height, width = write_probabilities(path, FILE, result, classes, frame)
        storage.remove(f"{path}.aux.xml")  # the class names of labels that were exported there
        return Exported(path, f"TIFF of the probabilities, {width} x {height} px with a band a class", None, notes)
    raster = Raster.of(result, grid, classes, request.confidence, request.image_grid, frame)
    if kind == "OME-Zarr":
        from gigactf.export.ome_zarr import write_ome_zarr

        write_ome_zarr(path, raster, request.ome_version or OME_VERSION)
        if result.geo:
            notes.append("OME-Zarr has no place for a CRS; a .tif keeps it.")
    else:
        from gigactf.export.tiffs import write_cog, write_ome_tiff

        (write_cog if kind == "COG" else write_ome_tiff)(path, raster)
    plane = "confidence" if request.confidence else "labels"
    return Exported(path, f"{kind} of the {plane}, {raster.shape[1]} x {raster.shape[0]} px", None, notes)

"""Time and memory of exporting, measuring, assessing and comparing: on the 10 Gpx slide, a mosaic and cohorts."""

import json
import resource
import shutil

import numpy as np
import shapely

import gigactf
from gigactf.annotations.coordinates import pixels_to_map
from gigactf.grid import Window
from tests.export.results import UTM, write_regions
from tests.export.slides import slide_result

PARCELS = 10_000
SMALL = 1024  # labels across the small result, and each of a cohort
COHORTS = (20, 200)
EXPORTS = (
    "qupath.geojson",
    "qupath.geojson.gz",
    "lossless.geojson --min-area 0",
    "simplified.geojson --simplify 32px",
    "uncertain.geojson --uncertain 50",
    "labels.gpkg",
    "labels.shp",
    "labels.fgb",
    "labels.tif",
    "labels.ome.tif",
    "labels.ome.zarr",
    "old.ome.zarr --ome-version 0.4",
    "confidence.tif --confidence",
    "full.tif --image-grid",
    "full.ome.tif --image-grid",
    "full.ome.zarr --image-grid",
)


def labelled(bench, name):
    out = bench.fresh("labelled")
    bench.gigactf("label", bench.model(f"{name}-train"), bench.image(name), "-o", out)
    return out / name


def write_parcels(result, path):
    """Irregular fields that cover the whole map."""
    frame = shapely.box(0, 0, *result.image_shape[::-1])
    seeds = shapely.multipoints(np.random.default_rng(0).random((PARCELS, 2)) * result.image_shape[::-1])
    fields = shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=frame)), frame)
    features = [field.__geo_interface__ for field in shapely.transform(fields, pixels_to_map(result.geo))]
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": result.geo.crs, "features": features}))
    return path


def timed(bench, *arguments):
    """With CPU seconds, which a busy machine does not inflate."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    figures = bench.gigactf(*arguments).figures()
    return figures | {"cpu_seconds": round(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, 2)}


def on_a_map(result, path, transform):
    """The same labels, as the result of a georeferenced image."""
    path.mkdir(parents=True)
    (path / "labels.zarr").symlink_to(f"{result.path}/labels.zarr")
    place = {"georeference": {"crs": UTM, "transform": transform, "gcps": []}, "pixel_size": 1.0}
    (path / "summary.json").write_text(json.dumps(result.summary | place))
    return path


def classify(result, path):
    """Give each point the class of a label a little to its left, so that most agree with the result."""
    document, names = json.loads(path.read_text()), {c.id: c.name for c in result.classes}
    for feature in document["features"]:
        column, row = (int(value / result.label_scale) for value in feature["geometry"]["coordinates"])
        label = result.read(Window.tile(row, max(column - 3, 0), 1, 1)).item()
        feature["properties"]["classification"] = {"name": names[label]}
    path.write_text(json.dumps(document))


def analyses(bench, slide, out):
    """Tiles, margins, accuracy and change, on one result of a slide."""
    result = gigactf.open_result(slide)
    out.mkdir(parents=True)
    side, second = min(result.image_shape), result.classes[1].id
    outline = write_regions(out / "outline.json", {"bed": shapely.Point(side / 2, side / 2).buffer(side / 3, 256)})
    before = on_a_map(result, out / "before", (1, 0, 450_000, 0, -1, 4e6))
    after = on_a_map(result, out / "after", (0.996, 0.087, 450_033, 0.087, -0.996, 4e6))
    margin = "-o", out / "margins.csv", "--margin", "500um"
    commands = {
        "tiles.h5": ("export", slide, "-o", out / "a.h5", "--tile", 256),
        "tiles.csv, overlapping": ("export", slide, "-o", out / "a.csv", "--tile", 256, "--overlap", 128),
        "margins of an outline": ("measure", slide, outline, *margin),
        "margins of a class": ("measure", slide, *margin, "--around", second, "--min-area", "0.01mm2"),
        "change on one grid": ("change", slide, slide, "-o", out / "same"),
        "change on rotated grids": ("change", before, after, "-o", out / "rotated"),
        "sample": ("export", slide, "-o", out / "points.json", "--sample", 600),
    }
    figures = {name: timed(bench, *arguments) for name, arguments in commands.items()}
    classify(result, out / "points.json")
    return figures | {"assess": timed(bench, "assess", slide, out / "points.json")}


def cohorts(bench, small, out):
    figures = {}
    for count in COHORTS:
        cohort = out / str(count)
        for number in range(count):
            shutil.copytree(small, cohort / f"slide-{number}")
        commands = {
            "tiles": ("export", cohort, "-o", out / f"tiles-{count}", "--tile", 256),
            "GeoJSON": ("export", cohort, "-o", out / f"shapes-{count}"),
            "measure": ("measure", cohort, "-o", out / f"{count}.csv", "--each-image"),
        }
        for name, arguments in commands.items():
            found = timed(bench, *arguments)
            figures[f"{name} of {count}"] = found | {"cpu_ms_each": round(1000 * found["cpu_seconds"] / count)}
    return figures


def run(bench):
    figures, out, slide = {}, bench.fresh("exports"), labelled(bench, "slide")
    for export in EXPORTS:
        name, *options = export.split()
        timing = timed(bench, "export", slide, "-o", out / name, *options)
        size = sum(file.stat().st_size for file in [out / name, *(out / name).rglob("*")] if file.is_file())
        figures[export] = timing | {"file_mb": round(size / 1e6, 1)}
    figures["measure"] = timed(bench, "measure", slide, "-o", out / "slide.csv")

    small = slide_result(out / "small", SMALL).path
    for size, result in (("large", slide), ("small", small)):
        figures |= {f"{name}, {size}": found for name, found in analyses(bench, result, out / f"of-{size}").items()}
    figures |= cohorts(bench, small, out / "cohorts")

    mosaic = labelled(bench, "mosaic")
    parcels = write_parcels(gigactf.open_result(mosaic), out / "parcels.geojson")
    figures["mosaic.gpkg"] = bench.gigactf("export", mosaic, "-o", out / "mosaic.gpkg").figures()
    figures[f"measure {PARCELS} parcels"] = bench.gigactf("measure", mosaic, parcels, "-o", out / "map.csv").figures()
    return figures

"""Time and memory of each export of the 10 Gpx slide, and of measuring it and a mosaic's parcels."""

import json

import numpy as np
import shapely

import gigactf
from gigactf.annotations.coordinates import pixels_to_map

PARCELS = 10_000
EXPORTS = (
    "qupath.geojson",
    "qupath.geojson.gz",
    "lossless.geojson --min-area 0",
    "simplified.geojson --simplify 32px",
    "uncertain.geojson --uncertain 50",
    "labels.gpkg",
    "labels.tif",
    "labels.ome.tif",
    "labels.ome.zarr",
    "confidence.tif --confidence",
    "full.tif --image-grid",
    "full.ome.tif --image-grid",
    "full.ome.zarr --image-grid",
)


def labelled(bench, name):
    out = bench.fresh("labelled")
    bench.gigactf("label", bench.model(f"{name}-train"), bench.collage(name), "-o", out)
    return out / name


def write_parcels(result, path):
    """Irregular fields that cover the whole map."""
    frame = shapely.box(0, 0, *result.image_shape[::-1])
    seeds = shapely.multipoints(np.random.default_rng(0).random((PARCELS, 2)) * result.image_shape[::-1])
    fields = shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=frame)), frame)
    features = [field.__geo_interface__ for field in shapely.transform(fields, pixels_to_map(result.geo))]
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": result.geo.crs, "features": features}))
    return path


def run(bench):
    figures, out, slide = {}, bench.fresh("exports"), labelled(bench, "slide")
    for export in EXPORTS:
        name, *options = export.split()
        timing = bench.gigactf("export", slide, "-o", out / name, *options)
        size = sum(file.stat().st_size for file in [out / name, *(out / name).rglob("*")] if file.is_file())
        figures[export] = timing.figures() | {"file_mb": round(size / 1e6, 1)}
    figures["measure"] = bench.gigactf("measure", slide, "-o", out / "slide.csv").figures()

    mosaic = labelled(bench, "mosaic")
    parcels = write_parcels(gigactf.open_result(mosaic), out / "parcels.geojson")
    figures["mosaic.gpkg"] = bench.gigactf("export", mosaic, "-o", out / "mosaic.gpkg").figures()
    figures[f"measure {PARCELS} parcels"] = bench.gigactf("measure", mosaic, parcels, "-o", out / "map.csv").figures()
    return figures

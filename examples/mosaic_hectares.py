"""From polygons on a folder of GeoTIFFs to a cloud-optimised GeoTIFF, hectares, and their change since another date.

    python examples/mosaic_hectares.py OUT
    python examples/mosaic_hectares.py OUT --mosaic tiles --polygons fields.gpkg --class-field crop --later tiles-2025

With no mosaic it makes up four tiles of farmland, and the same tiles after a forest was cleared.
"""

import argparse
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely

import gigactf

SPECTRA = {"water": (700, 600, 400, 250), "forest": (350, 550, 380, 3200), "wheat": (900, 1300, 1500, 2600)}
FIELD, TILE, METRES = 32, 256, 10
WEST, NORTH, CRS = 500_000, 5_400_000, "EPSG:32633"


def make_inputs(folder: Path, cleared: bool = False) -> tuple[Path, Path]:
    """Square fields in four bands, and polygons inside a few of them. If `cleared`, the northern forest is wheat."""
    rng = np.random.default_rng(0)
    crops = rng.integers(len(SPECTRA), size=(2 * TILE // FIELD,) * 2)
    if cleared:
        crops[:4][crops[:4] == 1] = 2
    pixels = np.array(list(SPECTRA.values()))[crops.repeat(FIELD, 0).repeat(FIELD, 1)]
    pixels = (pixels * rng.normal(1, 0.1, pixels.shape)).astype(np.uint16).transpose(2, 0, 1)
    (folder / "mosaic").mkdir(parents=True, exist_ok=True)
    for y in (0, TILE):
        for x in (0, TILE):
            transform = rasterio.Affine(METRES, 0, WEST + x * METRES, 0, -METRES, NORTH - y * METRES)
            profile = {"width": TILE, "height": TILE, "count": 4, "dtype": "uint16", "crs": CRS, "transform": transform}
            with rasterio.open(folder / "mosaic" / f"{y}-{x}.tif", "w", **profile) as file:
                file.write(pixels[:, y : y + TILE, x : x + TILE])
    rows, columns = np.divmod(rng.choice(crops.size, 30, replace=False), len(crops))
    centres = shapely.points(WEST + (columns + 0.5) * FIELD * METRES, NORTH - (rows + 0.5) * FIELD * METRES)
    shapes, names = shapely.to_wkb(shapely.buffer(centres, 120)), np.array(list(SPECTRA), object)[crops[rows, columns]]
    pyogrio.raw.write(folder / "fields.gpkg", shapes, [names], ["crop"], crs=CRS, geometry_type="Polygon")
    return folder / "mosaic", folder / "fields.gpkg"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--mosaic")
    parser.add_argument("--polygons")
    parser.add_argument("--class-field")
    parser.add_argument("--later", help="a mosaic of the same place at a later date")
    arguments = parser.parse_args()
    mosaic, polygons, later, out = arguments.mosaic, arguments.polygons, arguments.later, arguments.out
    if bool(mosaic) != bool(polygons):
        parser.error("give both --mosaic and --polygons, or neither")
    if not mosaic:
        mosaic, polygons = make_inputs(out / "inputs")
        later, _ = make_inputs(out / "inputs" / "later", cleared=True)

    model = gigactf.train(mosaic, polygons, class_field=arguments.class_field, mosaic=True)
    result = model.label(mosaic, mosaic=True).save(out / "result")
    gigactf.export_result(result, out / "land-cover.tif")
    for row in result.areas():
        print(f"{row['class']}: {row['area_m2'] / 10_000:,.1f} ha")

    if later:
        after = model.label(later, mosaic=True).save(out / "later")
        for row in gigactf.change(result, after, out / "change").rows:
            if row["changed"] and (row["share"] or 0) >= 0.001:
                print(f"{row['from']} to {row['to']}: {row['share']:.1%} of the area")
    gigactf.export_result(result, out / "points.gpkg", sample=300)
    print(f"Fill in the points' classes in QGIS, then run: gigactf assess {out / 'result'} {out / 'points.gpkg'}")


if __name__ == "__main__":
    main()

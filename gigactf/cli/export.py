"""gigactf export"""

from typing import Any

import click

from gigactf.cli import options, printing


@click.command()
@click.argument("result", metavar="OUT[/STEM]")
@options.output("FILE", "The file to write; for a cohort, a folder.")
@click.option("--format", metavar="ENDING", help="Of the files in that folder.  [default: geojson, or h5 for tiles]")
@click.option("--class", "classes", multiple=True, metavar="NAME", help="Only this class, by name or id. Repeatable.")
@click.option(
    "--min-area",
    metavar="AREA",
    help="Merge smaller objects into their neighbours: 500px, 100um2, 0.5ha.  "
    "[default: 0, or for QuPath what leaves 5,000 shapes at most]",
)
@click.option(
    "--simplify",
    metavar="LENGTH",
    help="Straighten outlines by about this much: 16px, 8um, 10m.  [default: 0, or for QuPath what keeps it quick]",
)
@click.option(
    "--coordinates",
    type=click.Choice(["pixels", "map"]),
    help="Of GeoJSON: pixels for QuPath, or the image's CRS.  [default: map if the image is georeferenced]",
)
@click.option("--confidence", is_flag=True, help="A raster of the confidence in percent, instead of the labels.")
@click.option("--probabilities", is_flag=True, help="A .tif with a band for each class; needs 'label --probabilities'.")
@click.option("--image-grid", is_flag=True, help="A raster with a pixel for each pixel of the image.")
@click.option("--canvas", is_flag=True, help="A raster of a slide's whole canvas.  [default: its scanned area]")
@click.option("--ome-version", type=click.Choice(["0.4", "0.5"]), help="Of OME-Zarr. QuPath reads 0.4.  [default: 0.5]")
@click.option("--uncertain", type=int, metavar="N", help="The N squares most worth annotating next, unclassified.")
@click.option("--size", metavar="LENGTH", help="The side of those squares: 256px, 100um.  [default: up to 16 leaves]")
@click.option("--sample", type=int, metavar="N", help="N random points to classify for 'gigactf assess'.")
@click.option("--seed", type=int, metavar="N", help="Chooses those points.  [default: 0]")
@click.option("--tile", type=int, metavar="PX", help="The corners of tiles of this side, for deep learning.")
@click.option("--scale", metavar="SCALE", help="Of the tiles: 20x, 0.5um.  [default: the image's]")
@click.option("--overlap", type=int, metavar="PX", help="What neighbouring tiles share, at that scale.  [default: 0]")
@click.option("--min-share", type=float, metavar="SHARE", help="Of a tile, that its classes cover.  [default: 0.5]")
@click.option("--clam", is_flag=True, help="Name and describe .h5 files for CLAM, instead of TRIDENT.")
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an unedited export.")
def export(result: str, output: str, **settings: Any) -> None:
    """Write a result, or each of a cohort, for QuPath, QGIS and other tools.

    \b
    The ending of FILE chooses the format:
      shapes   .geojson  .geojson.gz  .gpkg  .shp  .fgb
      rasters  .tif  .ome.tif  .ome.zarr
      tiles    .h5  .csv
    """
    from gigactf import CohortError, export_result, storage

    try:
        exported, errors = export_result(result, output, **settings), []
    except CohortError as failed:
        exported, errors = failed.done, failed.errors
    if exported is not None:
        for note in exported.notes:
            click.echo(note)
        click.echo(f"Saved {storage.public(output)}: {exported.content}.")
    printing.fail(errors)

"""gigactf export"""

from typing import Any

import click

from gigactf.cli import options


@click.command()
@click.argument("result", metavar="OUT/STEM")
@options.output("FILE", "Ending in .geojson, .geojson.gz, .gpkg, .tif, .ome.tif or .ome.zarr.")
@click.option("--class", "classes", multiple=True, metavar="NAME", help="Only this class, by name or id. Repeatable.")
@click.option(
    "--min-area",
    metavar="AREA",
    help="Merge smaller objects into their neighbours: 500px, 100um2, 0.5ha.  "
    "[default: 0, or for QuPath what leaves 5,000 shapes at most]",
)
@click.option("--simplify", metavar="LENGTH", help="Straighten outlines by about this much: 16px, 8um, 10m.")
@click.option(
    "--coordinates",
    type=click.Choice(["pixels", "map"]),
    help="Of GeoJSON: pixels for QuPath, or the image's CRS.  [default: map if the image is georeferenced]",
)
@click.option("--confidence", is_flag=True, help="A raster of the confidence in percent, instead of the labels.")
@click.option("--image-grid", is_flag=True, help="A raster with a pixel for each pixel of the image.")
@click.option("--canvas", is_flag=True, help="A raster of a slide's whole canvas.  [default: its scanned area]")
@click.option("--uncertain", type=int, metavar="N", help="The N squares most worth annotating next, unclassified.")
@click.option("--size", metavar="LENGTH", help="The side of those squares: 256px, 100um.  [default: up to 16 leaves]")
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an unedited export.")
def export(result: str, output: str, **settings: Any) -> None:
    """Write a result for QuPath, QGIS and other tools.

    The ending of FILE chooses the format.
    """
    from gigactf import export_result, storage

    exported = export_result(result, output, **settings)
    for note in exported.notes:
        click.echo(note)
    click.echo(f"Saved {storage.public(output)}: {exported.content}.")

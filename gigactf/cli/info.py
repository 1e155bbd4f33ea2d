"""gigactf info"""

import click


@click.command()
@click.argument("image")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the pixel size in metres.")
@click.option("--mosaic", is_flag=True, help="Read a folder of GeoTIFFs as one image.")
@click.option("--bands", metavar="LIST", help="The bands that are the data, numbered from 1, such as 4,3,2.")
def info(image: str, as_json: bool, mosaic: bool, bands: str | None) -> None:
    """Show an image's levels, bands, pixel size, CRS and no-data."""
    import json

    from gigactf.sources import describe, describe_in_words, open_image, parse_bands

    source = open_image(image, mosaic=mosaic, bands=parse_bands(bands) if bands else None)
    click.echo(json.dumps(describe(source), indent=2) if as_json else describe_in_words(source))

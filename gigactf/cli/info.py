"""gigactf info"""

from typing import Any

import click

from gigactf.cli import options


@click.command()
@click.argument("image")
@options.as_json
@options.layout
def info(image: str, as_json: bool, **reading: Any) -> None:
    """Show an image's series, levels, bands, pixel size, CRS and no-data."""
    import json

    from gigactf import open_image
    from gigactf.sources import describe, describe_in_words

    source = open_image(image, **reading)
    click.echo(json.dumps(describe(source), indent=2) if as_json else describe_in_words(source))

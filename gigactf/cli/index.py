"""gigactf index"""

from typing import Any

import click

from gigactf.cli import options


@click.command()
@click.argument("model")
@click.argument("image")
@options.output("STORE", "The zarr folder to write.")
@options.reading
@options.running
def index(model: str, image: str, output: str, **settings: Any) -> None:
    """Build an image's complete integral histogram.

    'gigactf label --index STORE' then decodes nothing, with any model trained on the same images.
    """
    from gigactf import load_model, storage

    histogram = load_model(model).index(image, output, **settings)
    click.echo(f"Saved {storage.public(output)}: {sum(histogram.groups)} bins in cells of {histogram.cell:g} px.")

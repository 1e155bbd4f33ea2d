"""gigactf tissue"""

from typing import Any

import click

from gigactf.cli import options, outcomes, printing


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@options.output("OUT", "The folder for the results.")
@options.descent
@options.reading
@options.running
@options.cohort
def tissue(images: tuple[str, ...], output: str, dry_run: bool, workers: int, scheduler: str, **settings: Any) -> None:
    """Find tissue, glass and pen on slides, with no training.

    IMAGE is a brightfield slide of any magnification, a thumbnail, or a folder of them. It needs no pixel size.
    The results are like those of 'gigactf label', with the classes Tissue, Glass* and Pen*.
    """
    from gigactf.api.tissue import load_tissue_model

    model = load_tissue_model()
    if dry_run:
        printing.plan(model.plan(images, output, **settings))
    else:
        done = model.label_all(images, output, workers=workers, scheduler=scheduler, **settings)
        outcomes.labelled(done, output, settings["pixel_size"])

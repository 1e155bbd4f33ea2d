"""gigactf label"""

from typing import Any

import click

from gigactf.cli import options, outcomes, printing


@click.command()
@click.argument("model")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@options.output("OUT", "The folder for the results.")
@options.descent
@click.option("--region", type=options.Numbers("X,Y,WIDTH,HEIGHT", ","), help="Label only this, in image pixels.")
@click.option("--index", metavar="STORE", help="Use and extend this index.  [default: one inside the result]")
@click.option("--block", type=int, metavar="PX", help="The side of a task's square. It changes no label.")
@click.option("--probabilities", is_flag=True, help="Also store each class's probability, for 'gigactf export'.")
@options.reading
@options.running
@options.cohort
def label(
    model: str, images: tuple[str, ...], output: str, dry_run: bool, workers: int, scheduler: str, **settings: Any
) -> None:
    """Label images, or folders of them.

    Running the same command again continues where it stopped.
    """
    from gigactf import load_model

    loaded = load_model(model)
    printing.effort(loaded, settings["effort"])
    if dry_run:
        printing.plan(loaded.plan(images, output, **settings))
    else:
        done = loaded.label_all(images, output, workers=workers, scheduler=scheduler, **settings)
        outcomes.labelled(done, output, settings["pixel_size"])

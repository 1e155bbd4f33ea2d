"""gigactf train"""

import time
from typing import Any

import click

from gigactf.cli import options, outcomes, printing

scale = click.option(
    "--scale", metavar="SIZE", help="The pixel size to work at: 2um, 10m.  [default: the coarsest image's]"
)


@click.command()
@click.argument("images")
@click.argument("labels", required=False)
@options.output("MODEL", "The model file to write.")
@options.naming
@click.option("--find-glass", is_flag=True, help="Add marks of Glass* to slides, from 'gigactf tissue'.")
@click.option(
    "--earlier",
    metavar="MODEL",
    help="Keep the class ids and colours of this model.  [default: of the one that -o replaces]",
)
@click.option(
    "--leaf",
    type=int,
    metavar="PX",
    help="The side of the smallest node.  [default: from the labels, and by validation]",
)
@click.option(
    "--effort",
    type=options.efforts,
    default="balanced",
    show_default=True,
    help="The effort of labelling, where that names none.",
)
@scale
@click.option("--folds", type=int, metavar="K", help="Validate on each of K folds.  [default: on one of five]")
@click.option(
    "--preset", type=click.Choice(["default", "paper"]), default="default", help="paper: as Barron and Malik."
)
@click.option("--top", type=int, metavar="H", help="The height at which inference starts; 0 classifies leaves only.")
@click.option("--bias", type=float, metavar="EPSILON", help="The paper's efficiency bias.")
@click.option("--overlap/--no-overlap", default=True, help="Whether a node's surroundings describe it too.")
@click.option("--seed", type=int, default=0, show_default=True, help="For the random choices.")
@options.reading
@options.running
def train(images: str, labels: str | None, output: str, earlier: str | None, **settings: Any) -> None:
    """Train a model on labelled images.

    IMAGES and LABELS are one file each, or one folder each, paired by file stem. A CSV of image,labels pairs may
    stand for both. Labels are masks, or shapes from QuPath, ASAP, ImageScope, HALO or a GIS.
    """
    started = time.perf_counter()
    import gigactf
    from gigactf import archive, storage
    from gigactf.api.training import classes_in

    archive.check_target(output)
    model = gigactf.train(images, labels, earlier=earlier, replacing=output, **settings)
    before = classes_in(earlier or output)
    kept = model.save(output)
    printing.model(model)
    outcomes.kept_ids(earlier or output, before, model.classes)
    outcomes.replaced_model(output, kept)
    click.echo(f"Saved {storage.public(output)} after {time.perf_counter() - started:.1f} s.")

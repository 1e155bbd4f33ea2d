"""gigactf tiles"""

import time
from collections import Counter
from typing import Any

import click
from click.core import ParameterSource

from gigactf.cli import options, outcomes, printing
from gigactf.cli.train import scale
from gigactf.errors import GigactfError

CUTTING = ("within", "classes", "share", "stride", "block", "part", "mosaic")  # options for large images only
MAX_ERRORS = 10  # that are printed


@click.group()
def tiles() -> None:
    """Classify tiles with a learned hierarchy of parts."""


@tiles.command()
@click.argument("images", metavar="FOLDER|IMAGES")
@click.argument("labels", required=False)
@options.output("MODEL", "The model file to write.")
@click.option("--parts-only", is_flag=True, help="Leave out colour and texture, as Nečas and Bařina do.")
@click.option("--tile", type=int, metavar="PX", help="The side of a large image's tiles.  [default: from the examples]")
@options.naming
@scale
@click.option("--seed", type=int, default=0, show_default=True, help="For the random choices.")
@options.reading
@options.running
def train(images: str, labels: str | None, output: str, **settings: Any) -> None:
    """Train on class folders, or on labelled images.

    FOLDER holds a folder of tiles for each class. IMAGES and LABELS are given as for 'gigactf train', and tiles are
    cut from them.
    """
    started = time.perf_counter()
    from gigactf import archive, storage, train_tiles

    archive.check_target(output)
    model = train_tiles(images, labels, **settings)
    kept = model.save(output)
    training = model.training
    printing.notes(training["notes"])
    printing.table(("Id", "Class", "Tiles"), [(str(c.id), c.name, training["tiles"][c.name]) for c in model.classes], 2)
    parts = ", ".join(f"{count:,} in L{level}" for level, count in enumerate(training["parts"], 2))
    printing.inputs(model)
    click.echo(f"Tiles are {model.tile} px{printing.of_size(model)}. Parts: {parts}.")
    if (accuracy := training["validation_accuracy"]) is None:
        click.echo("A class has only one tile, so none is held out for validation.")
    else:
        click.echo(f"Cross-validation of the classifier: mean accuracy per class {accuracy:.1f}%.")
    outcomes.replaced_model(output, kept)
    click.echo(f"Saved {storage.public(output)} after {time.perf_counter() - started:.1f} s.")


@tiles.command()
@click.argument("model")
@click.argument("folder")
@options.as_json
@options.reading
@options.running
def evaluate(model: str, folder: str, as_json: bool, **settings: Any) -> None:
    """Score a model against class folders."""
    import json

    from gigactf import load_tile_model

    found = load_tile_model(model).evaluate(folder, **settings)
    printing.notes(found["notes"])
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    printing.scores(found, "Tiles")
    click.echo(f"\nMean accuracy per class {found['accuracy']:.1f}%, over {found['tiles']:,} tiles.")


@tiles.command()
@click.argument("model")
@click.argument("images", metavar="IMAGE|FOLDER...", nargs=-1, required=True)
@options.output("OUT", "The folder for the results.")
@click.option("--within", metavar="OUT/STEM", help="Read only the tiles that this result gives --class.")
@click.option("--class", "classes", metavar="NAME", multiple=True, help="A class of that result; may be repeated.")
@click.option("--share", default=0.5, show_default=True, help="How much of a tile must have that class.")
@click.option("--stride", type=int, metavar="PX", help="Image pixels from tile to tile.  [default: the tile's side]")
@click.option("--features", is_flag=True, help="Also write each tile's features, as features.zarr.")
@click.option("--whole/--cut", default=None, help="Take each file as one tile, or cut it up.  [default: by size]")
@click.option("--block", type=int, metavar="PX", help="The side of a task's square. It changes no label.")
@options.reading
@options.running
@options.cohort
def label(
    model: str,
    images: tuple[str, ...],
    output: str,
    whole: bool | None,
    dry_run: bool,
    workers: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Label a folder of tiles, or large images tile by tile.

    A folder of tiles gives OUT/tiles.csv, and an image gives OUT/STEM, or OUT/STEM-tiles where that holds the
    result of 'gigactf label'. Running the same command again continues an image where it stopped.
    """
    from gigactf import load_tile_model, storage
    from gigactf.api.cohorts import split_options
    from gigactf.api.opening import reading
    from gigactf.api.tiles import LABELLING
    from gigactf.tiles.table import are_tiles

    loaded = load_tile_model(model)
    running: dict[str, Any] = {"workers": workers, "scheduler": scheduler}
    if whole is None:
        opening = reading(**split_options(settings, LABELLING)[1])
        whole = are_tiles(loaded, [storage.locate(image) for image in images], opening)
    if whole:
        _label_files(loaded, images, output, dry_run, running, _without_cutting(settings))
    elif dry_run:
        printing.plan(loaded.plan(images, output, **settings))
    else:
        done = loaded.label_all(images, output, **running, **settings)
        for outcome in done:
            if outcome.summary:
                click.echo(f"{outcome.summary['tiles']:,} tiles: {_table_in(outcome.path)}")
        outcomes.labelled(done, output, settings["pixel_size"])


@tiles.command()
@click.argument("model")
@click.argument("image", required=False)
@options.output("FILE.png", "The picture to write.")
@click.option("--region", type=options.Numbers("X,Y,WIDTH,HEIGHT", ","), help="Show this, in image pixels.")
@options.reading
def parts(model: str, image: str | None, output: str, **settings: Any) -> None:
    """Draw a model's parts by layer, or those found in an image."""
    from gigactf import load_tile_model, storage
    from gigactf.tiles.pictures import save_picture

    save_picture(load_tile_model(model).picture(image, **settings), storage.locate(output))
    click.echo(f"Saved {storage.public(output)}.")


def _without_cutting(settings: dict[str, Any]) -> dict[str, Any]:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in CUTTING and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            raise GigactfError(f"{option.opts[0]} does not apply where each file is one tile; drop it, or add --cut")
    return {name: value for name, value in settings.items() if name not in CUTTING}


def _label_files(
    model: Any, images: tuple[str, ...], out: str, dry_run: bool, running: dict[str, Any], settings: dict[str, Any]
) -> None:
    """Exits with 1 if any file failed."""
    from gigactf.pipeline.cohort import Member
    from gigactf.pipeline.executor import connect

    work = model.plan_files(images, out, **settings)
    printing.notes(work.notes)
    if dry_run:
        printing.plan([Member(f"{len(work.paths):,} tiles", "", work)])
        return
    with connect(**running) as executor:
        verdicts = work.run(model, executor)
    counts = Counter(verdict.label for verdict in verdicts.values() if verdict.label)
    printing.table(("Class", "Tiles"), [(label.name, count) for label, count in sorted(counts.items())])
    click.echo(f"{len(verdicts):,} files: {_table_in(out)}")
    if unfamiliar := sum(verdict.score == 0 for verdict in verdicts.values()):
        printing.notes([f"Tiles that are unlike anything in training: {unfamiliar:,}. Their score is 0; check them."])
    failed = [verdict.error for verdict in verdicts.values() if verdict.error]
    if len(failed) > MAX_ERRORS:
        printing.notes([f"{len(failed):,} files failed, and have no class in the table. These are the first:"])
    printing.fail(failed[:MAX_ERRORS])


def _table_in(folder: str) -> str:
    from gigactf import storage
    from gigactf.results.folder import TABLE

    return storage.public(storage.join(folder.rstrip("/"), TABLE))

"""gigactf evaluate"""

from typing import Any

import click

from gigactf.cli import options, printing


@click.command()
@click.argument("model")
@click.argument("images")
@click.argument("labels", required=False)
@options.as_json
@options.naming
@options.descent
@options.reading
@options.running
def evaluate(model: str, images: str, labels: str | None, as_json: bool, **settings: Any) -> None:
    """Score a model against labels.

    IMAGES and LABELS are given as for 'gigactf train'.
    """
    import json

    from gigactf import load_model

    loaded = load_model(model)
    printing.effort(loaded, settings["effort"])
    found = loaded.evaluate(images, labels, **settings)
    printing.notes(found["notes"])
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    printing.scores(found, "Pixels")
    click.echo(f"\nAccuracy {found['accuracy']:.1f}%, mean IoU {found['miou']:.1f}.")
    if found["calibration_error"] is not None:
        click.echo(f"Expected calibration error {found['calibration_error']:.3f}.")

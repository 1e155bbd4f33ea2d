"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

import click


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> None:
    """The first `left` columns are text, and the others numbers."""
    lines = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [text.ljust(widths[i]) if i < left else text.rjust(widths[i]) for i, text in enumerate(line)]
        click.echo("  ".join(cells).rstrip())


def scores(found: dict[str, Any], unit: str) -> None:
    """The scores by class and the confusion matrix of `gigactf.scores.scores`, which counted `unit`."""
    names = [c["class"] for c in found["classes"]]
    rows = [(c["class"], c["count"], c["precision"], c["recall"], c["iou"]) for c in found["classes"]]
    table(("Class", unit, "Precision", "Recall", "IoU"), rows)
    click.echo()
    table(("True \\ given", *names), [(name, *row) for name, row in zip(names, found["confusion"], strict=True)])


def model(trained: Any) -> None:
    """The classes found, and the validation scores."""
    training, found = trained.training, trained.training["validation"]
    notes(training["notes"])
    rows = [
        (str(c["id"]), c["class"], training["labelled_pixels"][str(c["id"])], c["precision"], c["recall"], c["iou"])
        for c in found["classes"]
    ]
    table(("Id", "Class", "Labelled pixels", "Precision", "Recall", "IoU"), rows, left=2)
    scores = f"accuracy {found['accuracy']:.1f}%, mean IoU {found['miou']:.1f}"
    if not found["held_out"]:
        click.echo(f"Too few regions to hold any out for validation; on the training labels: {scores}.")
    elif missing := found.get("not_validated"):
        names = ", ".join(map(_cell, missing))
        click.echo(f"Not validated, so there is no overall score: {names}. Mark more separate shapes of each.")
    else:
        by_fold = f" (by fold: {', '.join(f'{value:.1f}' for value in found['folds'])})" * (len(found["folds"]) > 1)
        click.echo(f"Validation on held-out {found['held_out']}: {scores}{by_fold}.")
    if found.get("marks_only"):
        click.echo("The scores are of marks only. Those lie inside regions, so the whole map is less accurate.")
    inputs(trained)
    label, start = trained.leaf // trained.tree.labels_per_leaf, trained.leaf << training["settings"]["top"]
    click.echo(f"Labels are {label} px{of_size(trained)} and leaves {trained.leaf} px; inference starts at {start} px.")
    if trained.coarsening > 1 and len(tried := training.get("scales", {})) > 1:
        by_scale = ", ".join(f"{score:.1f} at {factor}x" for factor, score in tried.items())
        click.echo(
            f"It works {trained.coarsening}x coarser than the pixels, which is as accurate (mean IoU {by_scale})."
        )
    if efforts := training.get("efforts"):
        click.echo()
        by_effort = [
            (effort + " (default)" * (effort == trained.effort), f"{own['agreement']:.1f}%", f"{own['work']:.0f}%")
            for effort, own in efforts.items()
        ]
        table(("Effort", "Agreement with a full descent", "Share of its work"), by_effort)


def inputs(trained: Any) -> None:
    click.echo(f"Trained on {_cell(trained.input_spec.describe())}.")


def of_size(trained: Any) -> str:
    """What follows a length in the model's pixels."""
    from gigactf.sources import format_length

    return f" of {format_length(trained.input_spec.pixel_size)}" if trained.input_spec.pixel_size else ""


def effort(loaded: Any, wanted: str | None) -> None:
    if wanted is not None and loaded.effort_for(wanted) != wanted:
        notes([f"A model of format 1 has one effort, here {loaded.effort}; train it again to choose {wanted}."])


def notes(texts: Iterable[str]) -> None:
    for text in texts:
        click.echo(f"Note: {text}", err=True)


def size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def plan(members: Sequence[Any]) -> None:
    """What `--dry-run` shows."""
    errors = [member.work for member in members if isinstance(member.work, Exception)]
    needs = {member.stem: member.work.estimate() for member in members if not isinstance(member.work, Exception)}
    if len(needs) > 1:
        keys = next(iter(needs.values()))
        needs["All images"] = {k: (max if k == "memory_bytes" else sum)(n[k] for n in needs.values()) for k in keys}
    rows = [(stem, n["tasks"], size(n["memory_bytes"]), size(n["disk_bytes"]), n["files"]) for stem, n in needs.items()]
    if rows:
        table(("Image", "Tasks", "Memory a worker", "Disk at most", "Files at most"), rows)
    fail(errors)


def fail(errors: Sequence[Exception]) -> None:
    """A line for each error, and then exit with 1 if there is any."""
    for error in errors:
        click.echo(f"Error: {' '.join(str(error).splitlines())}", err=True)
    if errors:
        raise click.exceptions.Exit(1)


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.1f}"
    return "-" if value is None else "".join(c if c.isprintable() else " " for c in str(value))

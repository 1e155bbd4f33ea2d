"""What the terminal says became of a run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import click

from gigactf.cli import printing


def labelled(done: Sequence[Any], out: str, pixel_size: str | None = None) -> None:
    """A line for each `Outcome` of a cohort, and what to know before using its table. Exits with 1 if any failed.

    `pixel_size` is the option that the run was given.
    """
    from gigactf import storage
    from gigactf.results.folder import partial_in_words
    from gigactf.results.report import REPORT
    from gigactf.results.words import UNFAMILIAR

    for outcome in done:
        if summary := outcome.summary:
            line = f"{summary['width']} x {summary['height']} px in {summary['seconds']:.2f} s"
            if summary.get("efficiency"):
                line += f", T={summary['depth']}, efficiency {summary['efficiency']}x"
            if partial := partial_in_words(summary):
                line += f"; partial: {partial}"
            click.echo(f"{storage.name_of(outcome.path)}: {line}")
            if (share := summary["unfamiliar_share"]) >= UNFAMILIAR:
                printing.notes([f"{share:.0%} of {outcome.image} is unlike anything in training; check it."])
    if any(outcome.summary for outcome in done):
        printing.notes(_about_images([outcome for outcome in done if outcome.summary], pixel_size))
        printing.notes(_about_edits([outcome.path for outcome in done if outcome.summary]))
        printing.notes(_about_table(storage.locate(out)))
        click.echo(f"Report: {storage.public(storage.join(out.rstrip('/'), REPORT))}")
    printing.fail([outcome.error for outcome in done if outcome.error])


def replaced_model(path: str, kept: str | None) -> None:
    """`kept` is what the model's `save` returned."""
    from gigactf import storage

    if kept:
        click.echo(f"Replaced the model in {storage.public(path)}; the one before is kept as {storage.name_of(kept)}.")


def kept_ids(path: str, earlier: Sequence[Any], classes: Sequence[Any]) -> None:
    """Whether a new model's classes have the ids and colours that they had in the model at `path`."""
    from gigactf import storage
    from gigactf.annotations.text import listing
    from gigactf.api.training import same_classes

    pairs, name = same_classes(earlier, classes), storage.public(path)
    if changed := [new.name for old, new in pairs if (old.id, old.colour) != (new.id, new.colour)]:
        printing.notes(
            [f"The labels conflict with the classes of {name}, so these get other ids or colours: {listing(changed)}."]
        )
    elif pairs:
        click.echo(f"{len(pairs)} of the {len(classes)} classes keep the ids and colours that they had in {name}.")


def _about_images(labelled: Sequence[Any], pixel_size: str | None) -> list[str]:
    from gigactf.annotations.notes import Notes
    from gigactf.api.opening import metres

    notes = Notes()
    for outcome in labelled:
        for remark in outcome.summary.get("notes", ()):
            notes.about(outcome.image, remark)
        if pixel_size and outcome.summary["pixel_size"] != metres(pixel_size):
            notes.about(outcome.image, "its own pixel size is kept; among several images, --pixel-size only fills in")
    return notes.lines()


def _about_edits(folders: Sequence[str]) -> Iterator[str]:
    from gigactf import storage
    from gigactf.results.folder import EDITED, LABELS_TIFF

    paths = [storage.join(folder, EDITED.format(1)) for folder in folders]
    for path, kept in zip(paths, storage.for_each(storage.exists, paths, storage.is_remote(paths[0])), strict=True):
        if kept:
            yield f"{storage.public(path)} is a {LABELS_TIFF} that had been changed; the result does not use it."


def _about_table(out: str) -> Iterator[str]:
    """The table also covers what earlier runs left in the folder."""
    from gigactf import storage
    from gigactf.annotations.text import listing
    from gigactf.results.folder import SUMMARY
    from gigactf.results.report import AREAS, failures_in
    from gigactf.results.tables import read_csv

    try:
        images = {row["image"]: row for row in read_csv(storage.join(out, AREAS))}.values()
    except OSError:  # another part has started since, and will report
        return
    if len(models := Counter(row["model"] for row in images)) > 1:
        counts = listing((f"{model} ({count:,})" for model, count in models.most_common()), 5)
        yield f"{AREAS} mixes the results of {len(models)} models: {counts}. Its column 'model' tells them apart."
    if 0 < (partial := sum(bool(row["partial"]) for row in images)) < len(images):
        yield f"{AREAS} mixes whole results with partial ones ({partial:,}). Its column 'partial' tells them apart."
    if stale := [stem for stem in failures_in(out) if storage.exists(storage.join(out, stem, SUMMARY))]:
        yield f"{AREAS} leaves out the earlier results of images that have since failed: {listing(stale, 5)}."

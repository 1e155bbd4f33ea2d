"""Label many images into one folder. A bad image fails alone."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from gigactf import storage
from gigactf.errors import GigactfError, ImageError
from gigactf.features.input_spec import InputSpec, pixel_sizes
from gigactf.ownership import OccupiedError
from gigactf.pipeline.blocks import ImageWork
from gigactf.pipeline.executor import Executor, Job, attempt
from gigactf.pipeline.locks import exclusive, in_turn
from gigactf.results import report
from gigactf.results.folder import SUMMARY
from gigactf.shards import read_json
from gigactf.sources import Source, find_images, open_image, stem_of
from gigactf.sources.paths import is_plain_folder
from gigactf.sources.several import for_images, open_member

Plan = Callable[[Source, str], ImageWork]  # given an image and its result's folder


class Member(NamedTuple):
    stem: str
    name: str
    work: ImageWork | GigactfError


class Outcome(NamedTuple):
    """What became of one image: its summary, or else its error."""

    image: str
    path: str
    summary: dict[str, Any] | None
    error: GigactfError | None


def list_images(images: Any, mosaic: bool) -> list[tuple[str, str, Any]]:
    """The stem, name and `open_image` argument of each image; a folder stands for the images in it."""
    found: list[tuple[str, str, Any]] = []
    for image in images if isinstance(images, list | tuple) else [images]:
        if not isinstance(image, str | os.PathLike):
            source = open_image(image, mosaic=mosaic).anew()
            found.append((source.stem, source.name, source))
            continue
        paths = [storage.locate(image)]
        try:
            if not mosaic and is_plain_folder(paths[0]):
                paths = find_images(paths[0])
        except OSError as error:
            raise ImageError(f"{storage.public(paths[0])}: cannot list it ({error.strerror or error})") from None
        if not paths:
            raise ImageError(f"{storage.public(os.fspath(image))}: there is no image in this folder")
        found += [(stem_of(path), storage.public(path), path) for path in paths]
    seen: dict[str, str] = {}
    for stem, name, _ in found:
        if stem.strip(".") == "" or stem in report.FILES:
            raise GigactfError(f"{name}: {stem!r} cannot name a result's folder; rename the file")
        # Some file systems do not tell capitals from small letters.
        if (key := stem.casefold()) in seen:
            raise GigactfError(f"{seen[key]} and {name} would share the result folder {stem!r}; rename one")
        seen[key] = name
    return found


def plan_cohort(
    images: Any,
    out: str,
    spec: InputSpec,
    plan: Plan,
    part: tuple[int, int] = (1, 1),
    alone: str | None = None,
    **reading: Any,
) -> list[Member]:
    """Read headers only. `part` I of N takes every Nth image from the Ith, and `reading` is for `open_image`.

    `spec` is the model's. `alone` says why there may be only one image, if so.
    """
    if not 1 <= part[0] <= part[1]:
        raise GigactfError(f"there is no part {part[0]} of {part[1]}; parts are counted from 1")
    found = list_images(images, reading.get("mosaic", False))
    if alone and len(found) > 1:
        raise GigactfError(f"{len(found)} images were given, but {alone}")
    options = for_images(len(found), reading)

    def member(entry: tuple[str, str, Any]) -> Member:
        stem, name, image = entry
        return Member(stem, name, attempt(lambda: plan(open_member(image, **options), storage.join(out, stem))))

    remote = all(storage.is_remote(name) for _, name, _ in found)
    members = storage.for_each(member, found[part[0] - 1 :: part[1]], remote)
    if spec.pixel_size is None:
        sources = [each.work.image for each in members if isinstance(each.work, ImageWork)]
        # Each part compares with the cohort's first image, so that none has to open them all.
        if part[0] > 1 and found and isinstance(first := attempt(lambda: open_member(found[0][2], **options)), Source):
            sources.append(first)
        spec.check_one_scale(pixel_sizes(sources))
    return members


def run_cohort(
    model: Any, members: Sequence[Member], out: str, executor: Executor, part: tuple[int, int] = (1, 1)
) -> list[Outcome]:
    """Label, then write `areas.csv` and the report, which cover every result in `out`."""
    if len(members) < 2 and not any(isinstance(member.work, ImageWork) for member in members):
        outcomes = [_outcome(member, out, member.work) for member in members]
        # One bad image leaves nothing behind, unless the table has rows from when it was good.
        if not any(_labelled_image(o) == o.image and not _spares_result(o) for o in outcomes):
            return outcomes
    with ExitStack() as locks:
        for work in (member.work for member in members if isinstance(member.work, ImageWork)):
            locks.enter_context(work.holding_shared())
        locks.enter_context(exclusive(out, part, [member.stem for member in members]))
        with in_turn(out):
            report.withdraw(out)
        jobs = storage.for_each(_start, [member.work for member in members], storage.is_remote(out))
        finished = iter(executor.run([job for job in jobs if isinstance(job, Job)], model, "Labelling"))
        outcomes = [
            _outcome(member, out, next(finished) if isinstance(job, Job) else job)
            for member, job in zip(members, jobs, strict=True)
        ]
        errors = {
            member.stem: str(outcome.error) if outcome.error else None
            for member, outcome in zip(members, outcomes, strict=True)
            if not _spares_result(outcome)
        }
        with in_turn(out):
            report.write(out, errors)
    return outcomes


def _labelled_image(outcome: Outcome) -> str | None:
    """The name of the image whose finished result is in its folder."""
    summary = attempt(read_json, storage.join(outcome.path, SUMMARY))
    return summary.get("image") if isinstance(summary, dict) else None


def _spares_result(outcome: Outcome) -> bool:
    """Whether it was refused for its options or its folder, beside a finished result that is then as good as it was."""
    return type(outcome.error) in (GigactfError, OccupiedError) and _labelled_image(outcome) is not None


def _start(work: ImageWork | GigactfError) -> Job | GigactfError:
    if isinstance(work, GigactfError):
        return work
    try:
        with storage.trying(work.folder.path, "write there"):
            work.prepare()
    except GigactfError as error:
        return error
    return work.job()


def _outcome(member: Member, out: str, result: Any) -> Outcome:
    path = storage.join(out, member.stem)
    if not isinstance(result, GigactfError):
        return Outcome(member.name, path, result, None)
    # What kills a worker, or fills its memory, does not know which image it was.
    named = member.name in str(result) or storage.public(path) in str(result)
    return Outcome(member.name, path, None, result if named else type(result)(f"{member.name}: {result}"))

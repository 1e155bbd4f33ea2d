"""Label many images into one folder. A bad image fails alone."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gigactf import storage
from gigactf.errors import GigactfError, ImageError, StoreError
from gigactf.pipeline.blocks import ImageWork
from gigactf.pipeline.executor import Executor
from gigactf.pipeline.locks import exclusive, in_turn
from gigactf.results import report
from gigactf.sources import Source, find_images, open_image, stem_of
from gigactf.sources.paths import is_dicom_folder, is_zarr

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
            source = open_image(image, mosaic=mosaic)
            found.append((source.stem, source.name, source))
            continue
        paths = [storage.locate(image)]
        try:
            if not mosaic and storage.is_folder(paths[0]) and not (is_zarr(paths[0]) or is_dicom_folder(paths[0])):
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
    images: Any, out: str, plan: Plan, part: tuple[int, int] = (1, 1), alone: str | None = None, **reading: Any
) -> list[Member]:
    """Read headers only. `part` I of N takes every Nth image from the Ith, and `reading` is for `open_image`.

    `alone` says why there may be only one image, if so.
    """
    if not 1 <= part[0] <= part[1]:
        raise GigactfError(f"there is no part {part[0]} of {part[1]}; parts are counted from 1")
    members, found = [], list_images(images, reading.get("mosaic", False))
    if alone and len(found) > 1:
        raise GigactfError(f"{len(found)} images were given, but {alone}")
    for stem, name, image in found[part[0] - 1 :: part[1]]:
        try:
            members.append(Member(stem, name, plan(open_image(image, **reading), storage.join(out, stem))))
        except GigactfError as error:
            members.append(Member(stem, name, error))
    return members


def run_cohort(
    model: Any, members: Sequence[Member], out: str, executor: Executor, part: tuple[int, int] = (1, 1)
) -> list[Outcome]:
    """Label, then write `areas.csv` and the report, which cover every result in `out`."""
    results: dict[str, Any] = {m.stem: m.work for m in members if isinstance(m.work, GigactfError)}
    if len(results) < len(members) or len(members) > 1:  # one image that cannot be opened leaves nothing behind
        report.check_ours(out)
        with exclusive(out, part):
            jobs = {}
            for member in members:
                if isinstance(member.work, ImageWork):
                    try:
                        member.work.prepare()
                        jobs[member.stem] = member.work.job()
                    except GigactfError as error:
                        results[member.stem] = error
                    except OSError as error:
                        problem = f"cannot write there ({error.strerror or error})"
                        results[member.stem] = StoreError(f"{storage.public(member.work.folder.path)}: {problem}")
            with in_turn(out):
                report.withdraw(out)
            results |= zip(jobs, executor.run(list(jobs.values()), model, "Labelling"), strict=True)
            with in_turn(out):
                report.write(
                    out, {stem: str(r) if isinstance(r, GigactfError) else None for stem, r in results.items()}
                )
    outcomes = []
    for stem, name, _ in members:
        summary, failure = (None, results[stem]) if isinstance(results[stem], GigactfError) else (results[stem], None)
        outcomes.append(Outcome(name, storage.join(out, stem), summary, failure))
    return outcomes

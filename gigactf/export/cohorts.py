"""A folder of results, and the files that go with them by stem. A bad result fails alone."""

import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from gigactf import storage
from gigactf.annotations.endings import TABLE_ENDINGS, is_vector
from gigactf.annotations.names import fold
from gigactf.annotations.text import listing, refusal
from gigactf.errors import GigactfError
from gigactf.results.folder import RUN, SUMMARY
from gigactf.results.report import failures_in
from gigactf.results.result import Result
from gigactf.sources.paths import IMAGE_SUFFIXES, stem_of


class CohortError(GigactfError):
    """Some results of a cohort failed, each with one of `errors`. `done` is what the call returns, for the others."""

    def __init__(self, errors: list[GigactfError], done: Any = None) -> None:
        super().__init__(f"{errors[0]}" + (f" (and {len(errors) - 1:,} more failed)" if len(errors) > 1 else ""))
        self.errors, self.done = errors, done

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.errors, self.done)


class Cohort(NamedTuple):
    path: str
    stems: list[str]
    notes: list[str]

    def each(self, work: Callable[[Result], Any]) -> tuple[dict[str, Any], list[GigactfError]]:
        """What `work` gives for each result, by stem, and the errors of those for which it fails."""
        done, errors = {}, {}
        for stem in self.stems:
            try:
                done[stem] = work(Result(storage.join(self.path, stem)))
            except GigactfError as error:
                errors[str(error)] = error  # a wrong option is said once
        if not done and len(errors) == 1:
            raise next(iter(errors.values()))
        return done, list(errors.values())


def open_results(path: str) -> Result | Cohort:
    """The result OUT/STEM, or the cohort OUT."""
    with storage.trying(path, "list it"):
        names = [] if storage.exists(storage.join(path, SUMMARY)) else storage.list_folder(path)

        def holds_a_run(name: str) -> bool:
            return any(storage.exists(storage.join(path, name, file)) for file in (RUN, SUMMARY))

        held = storage.for_each(holds_a_run, names, storage.is_remote(path))
    stems = [name for name, is_run in zip(names, held, strict=True) if is_run]
    if not stems:
        return Result(path)
    # As in areas.csv: what a failed image left from an earlier run may be of another file or model.
    failed, notes = failures_in(path), []
    if failed:
        notes.append(f"{storage.public(path)}: left out what failed when it was last labelled: {listing(failed)}.")
    if not (stems := [stem for stem in stems if stem not in failed]):
        raise GigactfError(f"{storage.public(path)}: every image failed when it was last labelled; label them again")
    return Cohort(path, stems, notes)


def outlines_by_stem(folder: str, stems: list[str]) -> tuple[dict[str, str], list[str]]:
    """The file in `folder` that is named after each stem, such as `a.geojson` or `a.svs.geojson`; and notes."""
    with storage.trying(folder, "list it"):
        names = [name for name in storage.list_folder(folder) if is_vector(name) and not name.startswith(".")]
    wanted, spare = {fold(stem): stem for stem in stems}, []
    paired: dict[str, str] = {}
    for name in (name for name in names if not name.lower().endswith((".aux.xml", *TABLE_ENDINGS))):
        base = fold(os.path.splitext(re.sub(r"(?i)\.gz$", "", name))[0])
        stem = wanted.get(base) or wanted.get(fold(stem_of(base)) if base.endswith(IMAGE_SUFFIXES) else "")
        if stem is None:
            spare.append(name)
        elif paired.setdefault(stem, name) != name:
            raise refusal(folder, f"{paired[stem]} and {name} could each be the outlines of {stem}; keep one")
    if not paired:
        raise refusal(folder, f"holds no outlines for {listing(stems)}; name each file after its image's stem")
    notes = []
    if lacking := [stem for stem in stems if stem not in paired]:
        notes.append(f"{storage.public(folder)}: it holds no outlines for {listing(lacking)}; left out.")
    if spare and len(stems) > 1:
        notes.append(f"{storage.public(folder)}: no result has the stem of {listing(spare)}; left out.")
    return {stem: storage.join(folder, name) for stem, name in paired.items()}, notes

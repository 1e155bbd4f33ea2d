"""`areas.csv` and `report.html`, which cover all the results in a folder."""

from __future__ import annotations

import base64
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import quote

from gigactf import ownership, storage
from gigactf.grid import ceil_div
from gigactf.results import overlay
from gigactf.results.areas import CONFIDENCE_COLUMNS, confidence_cells
from gigactf.results.cohort_table import cells, class_columns
from gigactf.results.folder import OVERLAY, SUMMARY, partial_in_words, read_summary
from gigactf.results.tables import AREA_COLUMNS, area_cells, table_kind, write_csv
from gigactf.results.words import UNFAMILIAR, format_area, format_share, model_name
from gigactf.shards import read_json, sweep, write_json

AREAS, REPORT, PAGES, FAILURES = FILES = ("areas.csv", "report.html", "report-pages", "failures.json")
FIRST_HEADER = ("image", "id", "class", "pixels", "share", *AREA_COLUMNS, "model")  # of version 0.1.0
HEADER = (*FIRST_HEADER, "partial", *CONFIDENCE_COLUMNS)
TABLE = table_kind(HEADER, FIRST_HEADER)
PAGE = ownership.Kind(b'name="generator" content="gigactf"', sealed=True)
FAILURE_LIST = ownership.Kind(b'"format": "gigactf-failures"')
ALL_ROWS = f"{PAGES}/rows.js"  # the table of a cohort that has several pages, loaded only to sort it
# These bound the size of a page, however large the cohort.
CARDS = 200  # on a page
EMBEDDED = 20  # pictures inside report.html, so that a small report can be sent as one file; the rest are linked
LISTED = 100  # failures

Summaries = Mapping[str, dict[str, Any]]  # by stem


def withdraw(out: str) -> None:
    """Remove the table and the report when a run starts, so that a killed one leaves none about old results."""
    _remove(out)
    for folder in (out, storage.join(out, PAGES)):
        sweep(folder, shards=False)
    with suppress(OSError):
        os.rmdir(storage.join(out, PAGES))


def _remove(out: str) -> None:
    """Refuses, and removes nothing, unless all are ours and unchanged."""
    with storage.trying(out, "use it"):
        pages = [storage.join(out, REPORT), *_later_pages(out)]
    files = {storage.join(out, AREAS): TABLE} | dict.fromkeys(pages, PAGE)
    for path, kind in (files | {storage.join(out, FAILURES): FAILURE_LIST}).items():
        ownership.check(path, kind)
    for path in files:
        ownership.remove(path)


def _later_pages(out: str) -> list[str]:
    names = storage.list_folder(storage.join(out, PAGES))
    return [storage.join(out, PAGES, name) for name in names if re.fullmatch(r"\d+\.html|rows\.js", name)]


def failures_in(out: str) -> dict[str, str]:
    """By stem, why the last run of an image failed."""
    return (read_json(storage.join(out, FAILURES)) or {}).get("failures", {})


def summaries_in(out: str) -> dict[str, dict[str, Any]]:
    """By stem."""
    remote = storage.is_remote(out)
    with storage.trying(out, "list it"):
        # Locally, a folder that we may not enter, such as lost+found, is not a result.
        stems = [s for s in storage.list_folder(out) if remote or storage.exists(storage.join(out, s, SUMMARY))]
    found = storage.for_each(read_summary, [storage.join(out, stem) for stem in stems], remote)
    return {stem: summary for stem, summary in zip(stems, found, strict=True) if summary}


def write(out: str, errors: dict[str, str | None]) -> None:
    """`errors` says, by stem, how each image of this run failed. Failures of other runs stay listed.

    What an image that has failed left from an earlier run is not reported: it may be of another file or model.
    """
    _remove(out)  # another part may have written them since, and a user may have edited those
    failures = {stem: message for stem, message in sorted((failures_in(out) | errors).items()) if message}
    if failures:
        write_json(storage.join(out, FAILURES), {"format": "gigactf-failures", "failures": failures})
    else:
        storage.remove(storage.join(out, FAILURES))
    summaries = {stem: summary for stem, summary in summaries_in(out).items() if stem not in failures}
    write_csv(storage.join(out, AREAS), HEADER, (row for item in summaries.items() for row in _rows(*item)))
    _write_pages(out, summaries, failures)


def _rows(stem: str, summary: dict[str, Any]) -> list[tuple[Any, ...]]:
    made = model_name(summary), partial_in_words(summary)
    return [
        (
            stem,
            row["id"],
            row["class"],
            row["pixels"],
            row["share"],
            *area_cells(row["area_m2"]),
            *made,
            *confidence_cells(row),
        )
        for row in summary["areas"]
    ]


def _rank(summary: dict[str, Any]) -> float:
    """An image that has only ignored classes or no data holds nothing to doubt."""
    return math.inf if summary["mean_confidence"] is None else summary["mean_confidence"]


def _write_pages(out: str, summaries: Summaries, failures: dict[str, str]) -> None:
    doubtful_first = sorted(summaries, key=lambda stem: _rank(summaries[stem]))
    paths = [storage.join(out, stem) for stem in doubtful_first[:EMBEDDED]]
    embedded = dict(zip(doubtful_first, storage.for_each(_embedded, paths, storage.is_remote(out)), strict=False))
    names = [REPORT, *(f"{PAGES}/{number + 1}.html" for number in range(1, ceil_div(len(summaries), CARDS)))]
    columns = class_columns(summaries.values())
    rows = [
        (f"{names[rank // CARDS] if len(names) > 1 else ''}#image-{rank}", cells(stem, summaries[stem], columns))
        for rank, stem in enumerate(doubtful_first)
    ]
    if len(names) > 1:
        _write_page(out, ALL_ROWS, render("rows.js", seal=ownership.SEAL, rows=rows))
    cohort = {
        "columns": columns,
        "page_size": CARDS,
        "all_rows": ALL_ROWS if len(names) > 1 else "",
        "seal": ownership.SEAL,
        "pages": names,
        "images": len(summaries),
        "failed": len(failures),
        "partial": sum(partial_in_words(summary) is not None for summary in summaries.values()),
        "flagged": sum(summary["unfamiliar_share"] >= UNFAMILIAR for summary in summaries.values()),
        "models": sorted({model_name(summary) for summary in summaries.values()}),
    }
    # The first page comes last, so that its links lead somewhere.
    for number, name in reversed(list(enumerate(names))):
        root, ranks = "../" if number else "", slice(number * CARDS, (number + 1) * CARDS)
        cards = [
            _card(stem, summaries[stem], embedded.get(stem, f"{root}{quote(os.fsencode(stem))}/{OVERLAY}"))
            for stem in doubtful_first[ranks]
        ]
        listed = list(islice(failures.items(), 0 if number else LISTED))
        page = render("report.html", cards=cards, rows=rows[ranks], failures=listed, number=number, root=root, **cohort)
        _write_page(out, name, page)


def _write_page(out: str, name: str, text: str) -> None:
    with ownership.writing(storage.join(out, name), PAGE) as scratch, open(scratch, "wb") as file:
        file.write(text.encode(errors="replace"))


def card(path: str, summary: dict[str, Any]) -> str:
    """One result, as HTML."""
    return _card(storage.name_of(path), summary, _embedded(path))


def _card(stem: str, summary: dict[str, Any], picture: str | None) -> str:
    # A linked picture that has its room before it loads is fetched only when it is scrolled to.
    zoom = overlay.SIDE / max(summary["width"], summary["height"])
    return render(
        "card.html",
        stem=stem,
        s=summary,
        picture=picture,
        size=[max(round(side * zoom), 1) for side in (2 * summary["width"], summary["height"])],
        model=model_name(summary),
        hatched=summary["format_version"] > 1 and summary["unfamiliar_share"] > 0,  # version 1 drew no hatching
        flagged=summary["unfamiliar_share"] >= UNFAMILIAR,
        partial=partial_in_words(summary),
    )


def _embedded(path: str) -> str | None:
    """The picture of a result, as a data URL."""
    file = storage.join(path, OVERLAY)
    if not storage.exists(file):
        return None
    return f"data:image/jpeg;base64,{base64.b64encode(storage.read_bytes(file)).decode()}"


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("gigactf.results")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"area": format_area, "share": format_share}
    return environment

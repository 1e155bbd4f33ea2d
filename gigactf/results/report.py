"""`areas.csv` and `report.html`, which cover all the results in a folder."""

from __future__ import annotations

import base64
from functools import cache
from typing import Any

from gigactf import storage
from gigactf.errors import StoreError
from gigactf.results.folder import OVERLAY, SUMMARY, read_summary
from gigactf.results.tables import AREA_COLUMNS, area_cells, write_csv
from gigactf.shards import read_json, sweep, write_json

AREAS, REPORT, FAILURES = FILES = ("areas.csv", "report.html", "failures.json")
HEADER = ("image", "id", "class", "pixels", "share", *AREA_COLUMNS, "model")
# Found near the start of each file if we wrote it.
MARKS = {AREAS: ",".join(HEADER).encode(), REPORT: b'content="gigactf"', FAILURES: b"gigactf-failures"}
UNFAMILIAR = 0.1  # the share of an image from which it is flagged


def check_ours(out: str) -> None:
    for name, mark in MARKS.items():
        path = storage.join(out, name)
        with storage.trying(out, "use it"):
            if storage.exists(path) and mark not in storage.read_range(path, 0, 256):
                raise StoreError(f"{storage.public(path)}: gigactf did not write it; move it, or use another folder")


def withdraw(out: str) -> None:
    """Remove the table and the report when a run starts, so that a killed one leaves none about old results."""
    sweep(out, shards=False)
    for name in (AREAS, REPORT):
        storage.remove(storage.join(out, name))


def summaries_in(out: str) -> dict[str, dict[str, Any]]:
    """By stem."""
    remote = storage.is_remote(out)
    with storage.trying(out, "list it"):
        # Locally, a folder that we may not enter, such as lost+found, is not a result.
        stems = [s for s in storage.list_folder(out) if remote or storage.exists(storage.join(out, s, SUMMARY))]
    found = storage.for_each(read_summary, [storage.join(out, stem) for stem in stems], remote)
    return {stem: summary for stem, summary in zip(stems, found, strict=True) if summary}


def write(out: str, errors: dict[str, str | None]) -> None:
    """`errors` says, by stem, how each image of this run failed. Failures of other runs stay listed."""
    failures = (read_json(storage.join(out, FAILURES)) or {}).get("failures", {}) | errors
    failures = {stem: message for stem, message in sorted(failures.items()) if message}
    if failures:
        write_json(storage.join(out, FAILURES), {"format": "gigactf-failures", "failures": failures})
    else:
        storage.remove(storage.join(out, FAILURES))
    summaries = summaries_in(out)
    rows = (
        (stem, row["id"], row["class"], row["pixels"], row["share"], *area_cells(row["area_m2"]), model_name(summary))
        for stem, summary in summaries.items()
        for row in summary["areas"]
    )
    write_csv(storage.join(out, AREAS), HEADER, rows)
    doubtful_first = sorted(summaries, key=lambda stem: summaries[stem]["mean_confidence"] or 0)
    page = render(
        "report.html",
        cards=storage.for_each(
            lambda s: card(storage.join(out, s), summaries[s]), doubtful_first, storage.is_remote(out)
        ),
        failures=failures,
        seconds=sum(summary["task_seconds"] for summary in summaries.values()),
        models=sorted({model_name(summary) for summary in summaries.values()}),
    )
    storage.write_bytes(storage.join(out, REPORT), page.encode(errors="replace"))


def model_name(summary: dict[str, Any]) -> str:
    """A prefix keeps a spreadsheet from reading it as a number."""
    return f"m{summary['model']['fingerprint'][:8]}"


def card(path: str, summary: dict[str, Any]) -> str:
    """One result, as HTML."""
    overlay = storage.join(path, OVERLAY)
    picture = base64.b64encode(storage.read_bytes(overlay)).decode() if storage.exists(overlay) else None
    flagged = summary["unfamiliar_share"] >= UNFAMILIAR
    return render(
        "card.html", stem=storage.name_of(path), s=summary, picture=picture, model=model_name(summary), flagged=flagged
    )


def format_area(square_metres: float | None) -> str:
    if square_metres is None:
        return ""
    unit, factor = ("mm²", 1e6) if square_metres < 0.01 else ("m²", 1) if square_metres < 1e4 else ("ha", 1e-4)
    value = square_metres * factor
    return "0" if not value else f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("gigactf.results")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["area"] = format_area
    return environment

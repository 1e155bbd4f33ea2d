"""CSV files for spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from gigactf import ownership, storage

AREA_COLUMNS = ("area_mm2", "area_m2", "area_ha")


def area_cells(square_metres: float | None) -> list[float | None]:
    """One area under each of AREA_COLUMNS."""
    return [None if square_metres is None else square_metres * factor for factor in (1e6, 1, 1e-4)]


def table_kind(*headers: Sequence[str]) -> ownership.Kind:
    """The tables that have one of these headers. One that a user added to or saved again still bears the mark."""
    marks = (re.escape(",".join(header[:3]).encode()) for header in headers)
    return ownership.Kind(rb"\A.*(?:%s)" % b"|".join(marks), looks_unchanged=partial(_has_our_form, headers))


def write_csv(path: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with (
        ownership.writing(path, table_kind(header)) as scratch,
        open(scratch, "w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def read_csv(path: str) -> list[dict[str, str]]:
    """The rows of a table that `write_csv` wrote."""
    return list(csv.DictReader(io.StringIO(storage.read_bytes(path).decode(errors="replace"), newline="")))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _has_our_form(headers: Sequence[Sequence[str]], path: str) -> bool:
    """Whether it has our columns and no others, with our quotes and line ends."""
    try:
        text = storage.read_bytes(path).decode()
        rows = list(csv.reader(io.StringIO(text, newline="")))
    except (UnicodeDecodeError, csv.Error):
        return False
    csv.writer(again := io.StringIO(newline="")).writerows(rows)
    return rows[0] in map(list, headers) and {len(row) for row in rows} == {len(rows[0])} and again.getvalue() == text

"""CSV files for spreadsheets."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any

from gigactf import storage

AREA_COLUMNS = ("area_mm2", "area_m2", "area_ha")


def area_cells(square_metres: float | None) -> list[float | None]:
    """One area under each of AREA_COLUMNS."""
    return [None if square_metres is None else square_metres * factor for factor in (1e6, 1, 1e-4)]


def write_csv(path: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with storage.replacing(path) as scratch, open(scratch, "w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

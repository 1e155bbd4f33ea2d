"""The table of `gigactf measure`, for one result or for a cohort."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

from gigactf import storage
from gigactf.annotations.names import fold
from gigactf.errors import GigactfError
from gigactf.export.amounts import is_slide
from gigactf.export.cohorts import Cohort, CohortError, outlines_by_stem
from gigactf.export.measuring import AREAS_AND_OBJECTS, CLASS_COLUMNS, OBJECT_COLUMNS, Options, Row, measure_result
from gigactf.export.targets import check_inputs, check_target
from gigactf.ownership import OccupiedError
from gigactf.results.result import Result
from gigactf.results.tables import table_kind, write_csv

IMAGE_COLUMNS = ("image", "region", "region_labelled")  # and then these of each zone and class:
FIGURES = ("pixels", "share", "area_mm2", "area_ha", "objects")


def columns_of(columns: Iterable[str], cohort: bool, zones: bool, hectares: bool) -> tuple[str, ...]:
    region, number, *others = (name for name in columns if hectares or not name.endswith("_ha"))
    return *(["image"] if cohort else []), region, number, *(["zone"] if zones else []), *others


TABLE = table_kind(
    IMAGE_COLUMNS,
    *(
        columns_of(listed, *form)
        for listed in (CLASS_COLUMNS, AREAS_AND_OBJECTS, OBJECT_COLUMNS)
        for form in product((False, True), repeat=3)
    ),
)


class Measured(NamedTuple):
    rows: list[Row]
    slide: bool


def measure(
    results: Result | Cohort, regions: Any, path: str | None, options: Options, overwrite: bool, notes: list[str]
) -> list[Row]:
    options.check(regions is not None)
    if path is not None and not storage.name_of(path).lower().endswith(".csv"):
        raise GigactfError(f"{storage.public(path)}: the table is written as CSV; give a name that ends in .csv")
    stems = results.stems if isinstance(results, Cohort) else [storage.name_of(results.path)]
    outlines, one_file = dict.fromkeys(stems, regions), not (isinstance(regions, str) and storage.is_folder(regions))
    if not one_file:
        paired, unpaired = outlines_by_stem(regions, stems)
        outlines = dict(paired)
        notes += unpaired

    def measure_one(result: Result) -> Measured:
        if path is not None:
            check_inputs(result, path)
        if isinstance(regions, str) and one_file and len(stems) > 1 and result.geo is None:
            raise GigactfError(
                f"{storage.public(regions)}: one file of outlines serves several images only if they are "
                "georeferenced; give a folder that has a file for each stem"
            )
        notes.extend(result.caveats())
        return Measured(
            measure_result(result, outlines[storage.name_of(result.path)], options, notes), is_slide(result)
        )

    if path is not None:
        check_target(results if isinstance(results, Result) else None, path, overwrite, TABLE)
    if isinstance(results, Cohort):
        notes += results.notes
        done, errors = results._replace(stems=[stem for stem in stems if stem in outlines]).each(measure_one)
    else:
        done, errors = {stems[0]: measure_one(results)}, []
    if not done or any(isinstance(error, OccupiedError) for error in errors):
        raise CohortError(errors)

    if options.each_image:
        columns, rows = _by_image(done)
    else:
        listed, on_ground = (
            OBJECT_COLUMNS if options.each_object else CLASS_COLUMNS,
            not all(m.slide for m in done.values()),
        )
        columns = columns_of(listed, isinstance(results, Cohort), bool(options.margins), on_ground)
        rows = [row for stem, measured in done.items() for row in _shown(stem, measured, columns)]
    if path is not None:
        write_csv(path, columns, (list(row.values()) for row in rows))
    if errors:
        raise CohortError(errors, rows)
    return rows


def _shown(stem: str, measured: Measured, columns: tuple[str, ...]) -> list[Row]:
    """Its rows with just these columns, in place, since there may be one for each object."""
    blank = {name: None for name in columns if measured.slide and name.endswith("_ha")}
    for index, row in enumerate(measured.rows):
        row.update(blank, image=stem)
        measured.rows[index] = {name: row[name] for name in columns}
    return measured.rows


def _by_image(done: dict[str, Measured]) -> tuple[tuple[str, ...], list[Row]]:
    """Classes are matched by name. A class that an image's model lacks is empty, and not 0."""
    spellings: dict[str, str] = {}
    rows = []
    for stem, (own, slide) in done.items():
        labelled = min((row["region_labelled"] for row in own if row["region_labelled"] is not None), default=None)
        wide = {"image": stem, "region": own[0]["region"], "region_labelled": labelled}
        for row in own:
            name = spellings.setdefault(fold(row["class"]), row["class"])
            prefix = f"{row['zone']}: {name}" if row["zone"] else name
            wide |= {f"{prefix} {key}": row[key] for key in FIGURES if key != ("area_ha" if slide else "area_mm2")}
        rows.append(wide)
    columns = tuple(dict.fromkeys(name for row in rows for name in row))
    return columns, [{name: row.get(name) for name in columns} for row in rows]

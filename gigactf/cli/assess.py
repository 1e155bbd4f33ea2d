"""gigactf assess"""

from typing import Any

import click

from gigactf.cli import options, printing


@click.command()
@click.argument("result", metavar="OUT/STEM")
@click.argument("points")
@click.option("--class-field", metavar="NAME", help="The attribute that holds each point's true class.")
@options.as_json
def assess(result: str, points: str, class_field: str | None, as_json: bool) -> None:
    """Estimate accuracy and true areas, with 95% intervals.

    POINTS is the file of 'gigactf export --sample', once you have given each point its true class.
    """
    import json

    import gigactf

    found = gigactf.assess(result, points, class_field=class_field)
    printing.notes(found["notes"])
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    classes = found["classes"]
    key, unit, factor = _unit(classes)
    decimals = max(5 - len(str(round(max(c[f"mapped_{key}"] for c in classes) * factor))), 0) if key != "pixels" else 0
    rows = [
        (
            c["class"],
            c["points"],
            _interval(c, "users_accuracy"),
            _interval(c, "producers_accuracy"),
            f"{c[f'mapped_{key}'] * factor:,.{decimals}f}",
            _interval(c, key, factor, decimals),
        )
        for c in classes
    ]
    printing.table(("Class", "Points", "User's %", "Producer's %", f"Mapped {unit}", f"Estimated {unit}"), rows)
    click.echo()
    names = [c["class"] for c in classes]
    printing.table(("Mapped \\ true", *names), [(name, *row) for name, row in zip(names, found["counts"], strict=True)])
    click.echo(
        f"\nOverall accuracy {_interval(found, 'accuracy')}%, from {found['points']:,} points; intervals are 95%."
    )


def _unit(classes: list[dict[str, Any]]) -> tuple[str, str, float]:
    """The key of the areas to show, their unit, and the factor that gives it."""
    if classes[0]["area_m2"] is None:
        return "pixels", "px", 1
    whole = sum(c["area_m2"] for c in classes)
    return ("area_m2", "mm2", 1e6) if whole < 1 else ("area_m2", "m2", 1) if whole < 1e4 else ("area_m2", "ha", 1e-4)


def _interval(row: dict[str, Any], key: str, factor: float = 1, decimals: int = 1) -> str | None:
    if row[key] is None:
        return None
    return f"{row[key] * factor:,.{decimals}f} \N{PLUS-MINUS SIGN} {row[f'{key}_ci95'] * factor:,.{decimals}f}"

"""gigactf change"""

import click

from gigactf.cli import options, printing

SHOWN = 10  # changes


@click.command()
@click.argument("before")
@click.argument("after")
@options.output("OUT", "The folder for change.tif and change.csv.")
@click.option("--overwrite", is_flag=True, help="Replace files of those names that were edited, or are not gigactf's.")
def change(before: str, after: str, output: str, overwrite: bool) -> None:
    """Find what each class became between two results.

    BEFORE and AFTER are folders OUT/STEM of one place. Their classes are matched by name, and their grids may differ.
    """
    import gigactf
    from gigactf import storage
    from gigactf.export.change import RASTER, TABLE
    from gigactf.results.words import format_area

    rows, notes = gigactf.change(before, after, output, overwrite=overwrite)
    printing.notes(notes)
    changes = sorted((row for row in rows if row["changed"]), key=lambda row: -(row["share"] or 0))
    if changes:
        shown = [
            (r["from"], r["to"], format_area(r["area_m2"]) or f"{r['pixels']:,} px", r["share"] and f"{r['share']:.2%}")
            for r in changes[:SHOWN]
        ]
        printing.table(("From", "To", "Area", "Share"), shown, left=2)
    click.echo(f"{sum(row['share'] or 0 for row in changes):.2%} of the area changed class.")
    click.echo(f"Saved {RASTER} and {TABLE} in {storage.public(output)}.")

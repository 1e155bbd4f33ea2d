"""gigactf measure"""

from typing import Any

import click

from gigactf.cli import options, printing


@click.command()
@click.argument("result", metavar="OUT[/STEM]")
@click.argument("regions", required=False)
@options.output("FILE.csv", "The table to write.")
@click.option("--name-field", metavar="NAME", help="The attribute that names a region.  [default: its name or class]")
@click.option("--min-area", metavar="AREA", help="Count no smaller object: 500px, 100um2, 0.5ha. Areas do not change.")
@click.option("--each-object", is_flag=True, help="A row for each object, instead of each class.")
@click.option("--each-image", is_flag=True, help="One row for each image, with columns for each class.")
@click.option(
    "--margin", multiple=True, metavar="LENGTH", help="Bands inside and outside each outline: 500um. Repeatable."
)
@click.option("--around", multiple=True, metavar="CLASS", help="Take the margins at this class's border. Repeatable.")
@click.option("--against", multiple=True, metavar="CLASS", help="Only its border with this class. Repeatable.")
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an unedited table of this command.")
def measure(result: str, regions: str | None, output: str, **settings: Any) -> None:
    """Measure class areas, and count objects, in a result or a cohort.

    REGIONS is a file of outlines from QuPath, ASAP, ImageScope, HALO or a GIS, or a folder with one for each image's
    stem. Without it, the whole image is measured.
    """
    import warnings

    import gigactf
    from gigactf import storage

    with warnings.catch_warnings(record=True) as caught:
        try:
            rows, errors = gigactf.measure(result, regions, output, **settings), []
        except gigactf.CohortError as failed:
            rows, errors = failed.done, failed.errors
    if rows is not None:
        printing.notes(str(warning.message) for warning in caught)
        click.echo(f"Saved {storage.public(output)}: {len(rows):,} row{'s' * (len(rows) != 1)}.")
    printing.fail(errors)

"""gigactf annotate"""

import contextlib
from typing import Any

import click

from gigactf.cli import options
from gigactf.cli.view import serve, serving


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@options.output("PROJECT", "The folder for the marks, the model and the results.")
@click.option("--labels", metavar="PATH", help="A file of shapes, or a folder of them, to copy into the project.")
@click.option("--class-field", metavar="NAME", help="The attribute of those shapes that holds the class.")
@serving
@options.reading
@options.running
def annotate(images: tuple[str, ...], output: str, no_browser: bool, **settings: Any) -> None:
    """Draw on images in a browser, and watch the labels follow.

    Every stroke is saved at once, to PROJECT/annotations. Running the same command again opens the project as it was
    left. Only this machine can reach the page, and only at the printed address.
    """
    import gigactf

    with (
        contextlib.suppress(KeyboardInterrupt),
        gigactf.annotate(images, output, browser=not no_browser, **settings) as page,
    ):
        for note in page.session.notes:
            click.echo(note, err=True)
        serve(page)

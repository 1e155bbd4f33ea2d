"""gigactf view"""

import contextlib
from typing import TYPE_CHECKING, Any

import click

from gigactf.cli import options

if TYPE_CHECKING:
    from gigactf.viewer.server import Viewer

serving = options.together(
    click.option("--port", type=int, default=0, metavar="N", help="The port to serve on.  [default: any free one]"),
    click.option("--no-browser", is_flag=True, help="Only print the address."),
)


@click.command()
@click.argument("folders", metavar="OUT [MORE]...", nargs=-1, required=True)
@click.option("--image", metavar="PATH", help="Where the image is now, or a folder of the images, if they have moved.")
@serving
def view(folders: tuple[str, ...], no_browser: bool, **settings: Any) -> None:
    """Look at results over their images, in a browser.

    OUT is a folder of results, or one OUT/STEM. Results of the same image in further folders become layers of its
    view. Only this machine can reach the page, and only at the printed address. It needs no network.
    """
    import gigactf

    with contextlib.suppress(KeyboardInterrupt), gigactf.view(*folders, browser=not no_browser, **settings) as viewer:
        serve(viewer)


def serve(viewer: "Viewer") -> None:
    click.echo(viewer.url)
    click.echo("Press Ctrl-C to stop.", err=True)
    viewer.wait()

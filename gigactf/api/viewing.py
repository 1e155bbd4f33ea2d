"""gigactf.view"""

from __future__ import annotations

from typing import Any

from gigactf.results.result import Result
from gigactf.storage import PathLike
from gigactf.viewer.catalogue import Catalogue
from gigactf.viewer.routes import Routes
from gigactf.viewer.server import Viewer


def view(
    out: PathLike | Result, *more: PathLike | Result, image: Any = None, port: int = 0, browser: bool = True
) -> Viewer:
    """Serve results over their images on loopback, and return at once a handle with `url` and `close()`.

    `out` is a folder of results, one OUT/STEM, or a `Result`. Results of the same image in `more` become layers of its
    view. `image` says where the image is now: a file, an array, or a folder whose files are named as the results are.
    `port` 0 takes any free port. With `browser`, the page opens in the default browser.
    `url` holds a token without which nothing is served.
    """
    folders = [folder.path if isinstance(folder, Result) else folder for folder in (out, *more)]
    viewer = Viewer(Routes(Catalogue(folders, image)), port)
    if browser:
        viewer.open_in_browser()
    return viewer

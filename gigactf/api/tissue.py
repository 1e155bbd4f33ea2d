"""gigactf.find_tissue"""

from typing import Any

from gigactf.api.model import Model
from gigactf.pipeline.lazy import LazyResult
from gigactf.tissue.finding import load


def load_tissue_model() -> Model:
    """Load the model that comes with the package.

    Returns
    -------
    Model
        It chooses a scale for each image. Its `label_all` does what `gigactf tissue` does.
    """
    return load(Model)


def find_tissue(image: Any, **options: Any) -> LazyResult:
    """Tell tissue from glass and pen on a brightfield slide, with no labels and no pixel size.

    Parameters
    ----------
    image
        A slide of any magnification, or its thumbnail, in 8-bit RGB: anything that `open_image` takes.
    **options
        Those of `Model.label`, such as `effort`, and those of `open_image`.

    Returns
    -------
    LazyResult
        Labels 1 for `Tissue`, 2 for `Glass*` and 3 for `Pen*`, each `label_scale` pixels wide. They are computed
        where they are read, or everywhere by `save`.

    Raises
    ------
    ImageError
        If the image cannot be read, is not 8-bit RGB, or states pixels too large for a slide.

    Examples
    --------
    >>> found = gigactf.find_tissue("slide.svs")
    >>> mask = (found.labels == 1).compute()
    """
    return load_tissue_model().label(image, **options)

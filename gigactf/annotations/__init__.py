"""Labels in: masks and drawn shapes, paired with their images under one list of classes."""

from typing import Any

from gigactf.annotations.base import CENSUS_SIDE, Annotation, Dataset, Example
from gigactf.annotations.dataset import open_dataset
from gigactf.sources.base import Georeference

__all__ = ["CENSUS_SIDE", "Annotation", "Dataset", "Example", "open_dataset", "read_regions"]


def read_regions(
    path: Any,
    shape: tuple[int, int],
    geo: Georeference | None = None,
    origin: tuple[int, int] = (0, 0),
    name_field: str | None = None,
) -> list[tuple[str, Any]]:
    """The name and shapely geometry, in image pixels, of each shape that lies on an image, in the file's order.

    `path` may also be a GeoDataFrame or a GeoSeries.
    `shape`, `geo` and `origin` are the image's. Shapes are repaired and clipped, and need no class. Without
    `name_field`, a shape goes by its name, else its class, else its number in the file. A warning counts those that
    are left out.
    """
    from gigactf.annotations import vectors  # shapely, pyproj and rasterio are slow to import

    return vectors.place_regions(path, vectors.Frame("the image", shape, geo, origin), name_field)

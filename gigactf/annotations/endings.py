"""Which files hold shapes, by their names."""

from gigactf import storage

JSON_ENDINGS = (".geojson", ".json", ".geojson.gz", ".json.gz")
XML_ENDINGS = (".xml", ".annotations", ".xml.gz", ".ndpa", ".kml")
TABLE_ENDINGS = (".csv", ".tsv")
GIS_ENDINGS = (".shp", ".gpkg")
ZIP_ENDINGS = (".zip", ".kmz")
VECTOR_ENDINGS = JSON_ENDINGS + XML_ENDINGS + TABLE_ENDINGS + GIS_ENDINGS + ZIP_ENDINGS

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
FRAME_NAME = "GeoDataFrame"  # in messages, in place of a path


def is_frame(labels: object) -> bool:
    """Whether it is a GeoDataFrame or a GeoSeries."""
    return any(kind.__module__.startswith("geopandas.") for kind in type(labels).__mro__)


def is_vector(path: str) -> bool:
    return storage.name_of(path).lower().endswith(VECTOR_ENDINGS)

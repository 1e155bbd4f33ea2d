"""Landsat Collection 2 scenes of level 1 and 2, by their MTL.txt."""

from __future__ import annotations

import math
import re

from gigactf.sources.cloud import QA_PIXEL
from gigactf.sources.products.base import BandFile, Product, Scaling, downloaded, inside, read_description

# The sensors number their bands differently, so bands go by the names that STAC catalogues give them.
_THEMATIC_MAPPER = {"1": "blue", "2": "green", "3": "red", "4": "nir08", "5": "swir16", "6": "lwir", "7": "swir22"}
_OLI = {"1": "coastal", "2": "blue", "3": "green", "4": "red", "5": "nir08", "6": "swir16", "7": "swir22"}
BANDS = {
    "TM": _THEMATIC_MAPPER,
    "ETM": _THEMATIC_MAPPER | {"6_VCID_1": "lwir", "6_VCID_2": "lwir_high_gain"},
    "OLI": _OLI | {"9": "cirrus", "10": "lwir11", "11": "lwir12"},
}
# These are the same for all of Collection 2.
SURFACE_REFLECTANCE, SURFACE_TEMPERATURE = (2.75e-5, -0.2), (0.00341802, 149.0)

_Groups = dict[str, dict[str, str]]


def read_landsat(path: str) -> Product:
    groups = _parse(read_description(path).decode("utf-8", "replace"))
    contents, sensor = groups.get("PRODUCT_CONTENTS", {}), groups.get("IMAGE_ATTRIBUTES", {}).get("SENSOR_ID", "")
    names = BANDS.get(sensor.removesuffix("_TIRS"))
    if not contents or names is None:
        raise ValueError(
            "it is no Landsat Collection 2 scene of TM, ETM+ or OLI; "
            "put the bands that you need in a folder of their own, and add --mosaic"
        )
    level = contents.get("PROCESSING_LEVEL", "")
    bands, left_out, quality = [], [], None
    for key, file in contents.items():
        band = key.removeprefix("FILE_NAME_BAND_")
        if name := names.get(band.removeprefix("ST_B")):
            bands.append(BandFile(inside(path, file), name, (_scaling(groups, level, band),), 0))
        elif key == "FILE_NAME_QUALITY_L1_PIXEL":
            quality = BandFile(inside(path, file), QA_PIXEL)
        elif key.startswith("FILE_NAME_") and file.lower().endswith(".tif"):
            left_out.append(file[:-4].removeprefix(contents.get("LANDSAT_PRODUCT_ID", "")).lstrip("_"))
    return downloaded(f"Landsat {level}", bands, quality, left_out)


def _parse(text: str) -> _Groups:
    """By group, since a level 2 file repeats the same keys with the values of level 1."""
    groups: _Groups = {}
    group: dict[str, str] = {}
    for key, value in re.findall(r'^\s*(\w+) *= *"?([^"\r\n]*)', text, re.MULTILINE):
        if key == "GROUP":
            group = groups.setdefault(value.strip(), {})
        else:
            group[key] = value.strip()
    return groups


def _scaling(groups: _Groups, level: str, band: str) -> Scaling:
    """To reflectance; a thermal band to kelvins at level 2, and to radiance at level 1."""
    gain = 1.0
    try:
        if level.startswith("L2"):
            quantity = "TEMPERATURE" if band.startswith("ST_") else "REFLECTANCE"
            factors = groups[f"LEVEL2_SURFACE_{quantity}_PARAMETERS"]
        else:
            factors = groups["LEVEL1_RADIOMETRIC_RESCALING"]
            quantity = "REFLECTANCE" if f"REFLECTANCE_MULT_BAND_{band}" in factors else "RADIANCE"
            sun = math.sin(math.radians(float(groups["IMAGE_ATTRIBUTES"]["SUN_ELEVATION"])))
            gain = 1 / sun if quantity == "REFLECTANCE" and sun > 0 else 1
        return float(factors[f"{quantity}_MULT_BAND_{band}"]) * gain, float(
            factors[f"{quantity}_ADD_BAND_{band}"]
        ) * gain
    except KeyError as error:
        raise ValueError(f"its MTL.txt lacks {error.args[0]}; download it again") from None

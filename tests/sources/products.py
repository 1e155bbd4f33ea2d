"""Small satellite products, laid out as the real ones are."""

import json

import numpy as np

from tests.sources.writers import noise, shifted, write_raster

SIDE = 48  # pixels of 10 m
RESOLUTIONS = {"B01": 60, "B02": 10, "B03": 10, "B04": 10, "B8A": 20, "B11": 20}
CLOUD = np.s_[:12, :24]


def sentinel_values(band, resolution=None):
    side = SIDE * 10 // (resolution or RESOLUTIONS[band])
    return noise(side, side, 1, "uint16", seed=list(RESOLUTIONS).index(band)) * 10 + 1000


def sentinel_reflectance(offset, cloud=CLOUD):
    planes = [
        np.kron(sentinel_values(band)[..., 0], np.ones((metres // 10,) * 2)) for band, metres in RESOLUTIONS.items()
    ]
    expected = (np.dstack(planes) + offset) / 10_000
    expected[cloud] = np.nan
    return expected


def write_safe(folder, offset=-1000, cloud=CLOUD, level="L2A", ending="jp2", left=0):
    """Returns the folder, and each file by its layer and resolution."""
    classes = np.full((SIDE, SIDE, 1), 4, "uint8")
    classes[cloud] = 9
    layers = {(band, metres): sentinel_values(band) for band, metres in RESOLUTIONS.items()}
    layers["TCI", 10] = noise(SIDE, SIDE)
    if level == "L2A":
        layers = {("B02", 20): sentinel_values("B02", 20), **layers, ("SCL", 20): classes[::2, ::2]}
        layers["AOT", 60] = sentinel_values("B01")
    files, listed = {}, ""
    for (layer, metres), data in layers.items():
        stem = f"R{metres}m/T33UWP_20250330T100051_{layer}_{metres}m" if level == "L2A" else f"T33UWP_2025_{layer}"
        stem = f"GRANULE/{level}_T33UWP_A002952_20250330T100435/IMG_DATA/{stem}"
        path = files[layer, metres] = folder / f"{stem}.{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        lossless = {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True} if ending == "jp2" else {}
        write_raster(path, data, **shifted(0, left, metres // 10), **lossless)
        listed += f"<IMAGE_FILE>{stem}</IMAGE_FILE>"
    tag, unit = ("BOA_ADD_OFFSET", "BOA_") if level == "L2A" else ("RADIO_ADD_OFFSET", "")
    offsets = "".join(f'<{tag} band_id="{n}">{offset}</{tag}>' for n in range(13)) if offset else ""
    (folder / f"MTD_MSI{level}.xml").write_text(
        f'<n1:User_Product xmlns:n1="urn:psd"><n1:General_Info><Granule>{listed}</Granule>'
        f"<AOT_QUANTIFICATION_VALUE>1000.0</AOT_QUANTIFICATION_VALUE>"
        f"<{unit}QUANTIFICATION_VALUE>10000</{unit}QUANTIFICATION_VALUE>{offsets}</n1:General_Info></n1:User_Product>"
    )
    return folder, files


def write_item(path, assets, **properties):
    path.write_text(
        json.dumps({"type": "Feature", "stac_version": "1.0.0", "properties": properties, "assets": assets})
    )
    return path


def write_landsat(folder, level="L2SP", sensor="OLI_TIRS"):
    """Bands 3 and 4 and a thermal one, of 10,000, 20,000 and 40,000. Rows 0 to 4 have bits 0 to 4 of QA_PIXEL set."""
    folder.mkdir()
    scene, is_surface = f"LC08_{level}_092068_20230607_20230609_02_T1", level.startswith("L2")
    quality = np.full((8, 8, 1), 21824, "uint16")
    quality[:6] |= (1 << np.arange(6, dtype="uint16"))[:, None, None]
    thermal = "10" if sensor == "OLI_TIRS" else "6"
    layers = {"BAND_3": ("SR_B3", 10_000), "BAND_4": ("SR_B4", 20_000), "QUALITY_L1_PIXEL": ("QA_PIXEL", quality)}
    layers[f"BAND_ST_B{thermal}" if is_surface else f"BAND_{thermal}"] = ("ST_B10", 40_000)
    layers["QUALITY_L1_RADIOMETRIC_SATURATION"] = ("QA_RADSAT", 0)
    for name, value in layers.values():
        write_raster(folder / f"{scene}_{name}.TIF", np.full((8, 8, 1), value, "uint16"), **shifted(0, 0, 3))
    write_raster(folder / f"{scene}_thumb_small.jpeg", noise(5, 5), driver="JPEG")

    def factors(quantity, bands, scale, offset):
        return {
            f"{quantity}_{kind}_BAND_{n}": value for n in bands for kind, value in (("MULT", scale), ("ADD", offset))
        }

    groups = {
        "PRODUCT_CONTENTS": {"LANDSAT_PRODUCT_ID": f'"{scene}"', "PROCESSING_LEVEL": f'"{level}"'}
        | {f"FILE_NAME_{key}": f'"{scene}_{name}.TIF"' for key, (name, _) in layers.items()},
        "IMAGE_ATTRIBUTES": {"SENSOR_ID": f'"{sensor}"', "SUN_ELEVATION": 30.0},
        "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS": factors("REFLECTANCE", "34", "2.75e-05", -0.2),
        "LEVEL2_SURFACE_TEMPERATURE_PARAMETERS": factors("TEMPERATURE", [f"ST_B{thermal}"], 0.00341802, 149.0),
        "LEVEL1_PROCESSING_RECORD": {"PROCESSING_LEVEL": '"L1TP"', "FILE_NAME_BAND_3": '"not_here_B3.TIF"'},
        "LEVEL1_RADIOMETRIC_RESCALING": factors("REFLECTANCE", "34", "2.0000E-05", -0.1)
        | factors("RADIANCE", ["3", "4", thermal], "3.0E-04", 0.1),
    }
    lines = ["GROUP = LANDSAT_METADATA_FILE"]
    for group, entries in groups.items():
        lines += [f"  GROUP = {group}", *(f"    {k} = {v}" for k, v in entries.items()), f"  END_GROUP = {group}"]
    (folder / f"{scene}_MTL.txt").write_text("\n".join([*lines, "END_GROUP = LANDSAT_METADATA_FILE", "END"]))
    return folder

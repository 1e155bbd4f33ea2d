"""Which files are images, what they are called, and which other files belong to them."""

import os
import re

from gigactf import storage

SLIDE_SUFFIXES = (".ndpi", ".mrxs", ".dcm", ".vms", ".vmu", ".svslide", ".czi")  # for OpenSlide
TIFF_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff", ".geotiff", ".cog", ".btf", ".tf2", ".tf8", ".qptiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jp2", ".bmp", ".webp", ".gif")
IMAGE_SUFFIXES = (
    *SLIDE_SUFFIXES,
    *TIFF_SUFFIXES,
    *PICTURE_SUFFIXES,
    ".svs",
    ".scn",
    ".bif",
    ".vrt",
    ".img",
    ".zarr",
    ".nc",
    ".nc4",
)
RAW_SUFFIXES = ("", ".bsq", ".bil", ".bip", ".dat", ".img", ".raw", ".bin", ".envi", ".flt")  # with a .hdr beside
# Enough to tell an image whose name does not say so.
SIGNATURES = {
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "PNG": (b"\x89PNG\r\n\x1a\n",),
    "JPEG": (b"\xff\xd8\xff",),
}
ZARR_FILES = ("zarr.json", ".zattrs")
SENTINEL_METADATA = ("MTD_MSIL1C.xml", "MTD_MSIL2A.xml")
LANDSAT_METADATA = "_MTL.txt"
NOT_IMAGES = (".ovr", ".msk", ".aux", ".rrd", ".bak", "~")  # may be TIFF inside


def kind_of(head: bytes) -> str | None:
    return next((kind for kind, signatures in SIGNATURES.items() if head.startswith(signatures)), None)


def stem_of(path: storage.PathLike) -> str:
    """The file's name without its extension: "a" for "a.svs", "a.ome.tif" and "a.ome.zarr"."""
    name = storage.name_of(storage.locate(path))
    stem, suffix = os.path.splitext(name)
    if name in SENTINEL_METADATA:  # all products have the same
        return stem_of(os.path.dirname(storage.public(storage.locate(path))))
    if suffix[1:].isdigit():  # "1.2.840" and "scan.01" are names, not extensions
        return name
    return stem[:-4] if stem.lower().endswith(".ome") and len(stem) > 4 else stem


def find_images(folder: storage.PathLike) -> list[str]:
    """The sorted paths of the images that lie directly in a folder."""
    folder = os.fspath(folder)
    folder = folder.rstrip("/") if storage.is_remote(folder) else folder
    paths = (storage.join(folder, name) for name in storage.list_folder(folder) if not name.startswith("."))
    images = [path for path in paths if _is_image(path)]
    dicom = [path for path in images if path.lower().endswith(".dcm") and not storage.is_remote(path)]
    if len(dicom) > 1:  # each level of a DICOM slide is a file, and any of them opens the whole slide
        from gigactf.sources.slides import repeats_of_a_slide

        return sorted(set(images) - repeats_of_a_slide(dicom))
    return images


def is_plain_folder(path: str) -> bool:
    """A folder of files, and not one that is itself an image."""
    return storage.is_folder(path) and not (is_zarr(path) or is_dicom_folder(path) or product_metadata(path))


def product_metadata(folder: str) -> list[str]:
    """The names of the files that make a folder a Sentinel-2 or Landsat product."""
    return [name for name in storage.list_folder(folder) if _is_product_metadata(name)]


def _is_product_metadata(name: str) -> bool:
    return name in SENTINEL_METADATA or (name.endswith(LANDSAT_METADATA) and not name.startswith("."))


def is_product(path: str) -> bool:
    if storage.name_of(path).lower().endswith(IMAGE_SUFFIXES):  # which saves a request
        return False
    return is_description(path) or (storage.is_folder(path) and bool(product_metadata(path)))


def is_description(path: str) -> bool:
    """Whether it is named as a product's metadata or as a STAC item, whose URL in a STAC API has no ending."""
    name = storage.name_of(path)
    is_served = storage.is_remote(path) and re.search(r"/collections/[^/]+/items/[^/]+$", path.partition("?")[0])
    return _is_product_metadata(name) or name.lower().endswith((".json", ".geojson")) or bool(is_served)


def is_zarr(path: str) -> bool:
    return storage.name_of(path).lower().endswith(".zarr") or any(
        os.path.isfile(os.path.join(path, name)) for name in ZARR_FILES
    )


def is_group(path: str) -> bool:
    """Whether the path stands for many files."""
    return is_zarr(path) or is_description(path) or storage.is_folder(path)


def dicom_files(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in storage.list_folder(folder) if name.lower().endswith(".dcm")]


def is_dicom_folder(path: str) -> bool:
    return os.path.isdir(path) and bool(dicom_files(path))


def _is_image(path: str) -> bool:
    name = path.lower()
    if os.path.isdir(path):
        return name.endswith(".zarr") or is_dicom_folder(path) or bool(product_metadata(path))
    if name.endswith(IMAGE_SUFFIXES) or raw_header(path):
        return True
    if name.endswith(NOT_IMAGES) or not os.path.isfile(path):
        return False
    try:
        return kind_of(storage.read_range(path, 0, 8)) is not None
    except OSError:
        return False


def beside(path: str, suffix: str) -> str | None:
    """The local file whose name is this one's plus a suffix, if there is one."""
    return next((name for name in (path + suffix, path + suffix.upper()) if os.path.isfile(name)), None)


def raw_header(path: str) -> str | None:
    """The .hdr file that describes a file of bare samples."""
    root, suffix = os.path.splitext(path)
    return beside(path, ".hdr") or (beside(root, ".hdr") if suffix.lower() in RAW_SUFFIXES else None)


def raw_samples(header: str) -> str:
    """The file that a .hdr file describes."""
    found = [name for suffix in RAW_SUFFIXES if (name := beside(os.path.splitext(header)[0], suffix))]
    if len(found) != 1:
        raise ValueError(f"it is a header, with {len(found)} files of samples beside it; name the one to read")
    return found[0]


def map_sidecars(path: str) -> list[str]:
    """The local files in which GIS programs keep an image's position and no-data value."""
    root, suffix = os.path.splitext(path)
    world_files = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld", ".tab")
    found = [beside(path, ".aux.xml"), *(beside(root, name.lower()) for name in world_files)]
    return [name for name in dict.fromkeys(found) if name]


def sidecars(path: str) -> list[str]:
    return map_sidecars(path) + [name for suffix in (".ovr", ".msk", ".msk.ovr") if (name := beside(path, suffix))]


def mosaic_files(folder: str) -> list[str]:
    """A VRT among them would only repeat the others."""
    return sorted((path for path in find_images(folder) if not path.lower().endswith(".vrt")), key=natural_order)


def left_out_of_mosaic(folder: str) -> list[str]:
    """The names of the VRTs in a folder, and of its local folders that hold images."""
    paths = [storage.join(folder, name) for name in storage.list_folder(folder) if not name.startswith(".")]
    others = [path for path in paths if os.path.isdir(path) and is_plain_folder(path) and find_images(path)]
    return [storage.name_of(path) for path in paths if path in others or path.lower().endswith(".vrt")]


def natural_order(name: str) -> str:
    """A key by which band 10 follows band 9."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)

"""Which files are images, what they are called, and which other files belong to them."""

import os

from gigactf import storage

SLIDE_SUFFIXES = (".mrxs", ".dcm", ".vms", ".vmu", ".svslide", ".czi")  # slides that are not TIFF inside
TIFF_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff", ".geotiff", ".cog", ".btf", ".tf2", ".tf8", ".qptiff")
TIFF_SLIDE_SUFFIXES = (".svs", ".ndpi", ".scn", ".bif")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jp2", ".bmp", ".webp", ".gif")
IMAGE_SUFFIXES = (*SLIDE_SUFFIXES, *TIFF_SUFFIXES, *TIFF_SLIDE_SUFFIXES, *PICTURE_SUFFIXES, ".vrt", ".img", ".zarr")
# Enough to tell an image whose name does not say so.
SIGNATURES = {
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "PNG": (b"\x89PNG\r\n\x1a\n",),
    "JPEG": (b"\xff\xd8\xff",),
}
NOT_IMAGES = (".ovr", ".msk", ".aux", ".rrd", ".bak", "~")  # may be TIFF inside


def kind_of(head: bytes) -> str | None:
    return next((kind for kind, signatures in SIGNATURES.items() if head.startswith(signatures)), None)


def stem_of(path: storage.PathLike) -> str:
    """The file's name without its extension: "a" for "a.svs", "a.ome.tif" and "a.ome.zarr"."""
    name = storage.name_of(storage.locate(path))
    stem, suffix = os.path.splitext(name)
    if suffix[1:].isdigit():  # "1.2.840" and "scan.01" are names, not extensions
        return name
    return stem[:-4] if stem.lower().endswith(".ome") and len(stem) > 4 else stem


def find_images(folder: storage.PathLike) -> list[str]:
    """The sorted paths of the images that lie directly in a folder."""
    folder = os.fspath(folder)
    folder = folder.rstrip("/") if storage.is_remote(folder) else folder
    paths = (storage.join(folder, name) for name in storage.list_folder(folder) if not name.startswith("."))
    return [path for path in paths if _is_image(path)]


def _is_image(path: str) -> bool:
    name = path.lower()
    if name.endswith(IMAGE_SUFFIXES):
        return name.endswith(".zarr") or not os.path.isdir(path)
    if name.endswith(NOT_IMAGES) or not os.path.isfile(path):
        return False
    try:
        return kind_of(storage.read_range(path, 0, 8)) is not None
    except OSError:
        return False


def beside(path: str, suffix: str) -> str | None:
    """The local file whose name is this one's plus a suffix, if there is one."""
    return next((name for name in (path + suffix, path + suffix.upper()) if os.path.isfile(name)), None)


def map_sidecars(path: str) -> list[str]:
    """The local files in which GIS programs keep an image's position and no-data value."""
    root, suffix = os.path.splitext(path)
    world_files = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld", ".tab")
    found = [beside(path, ".aux.xml"), *(beside(root, name.lower()) for name in world_files)]
    return [name for name in dict.fromkeys(found) if name]


def sidecars(path: str) -> list[str]:
    return map_sidecars(path) + [name for suffix in (".ovr", ".msk", ".msk.ovr") if (name := beside(path, suffix))]

"""Choose the reader for a file, by its content where that tells. Each library is imported only for its own files."""

from __future__ import annotations

from gigactf import storage
from gigactf.sources import paths
from gigactf.sources.mosaic import combine
from gigactf.sources.reader import Reader, opening

# Only these of GDAL's drivers are used: others would take a text file for a table of heights, or for a web service.
GDAL_DRIVERS = {
    b"\0\0\0\x0cjP  ": "JP2OpenJPEG",
    b"\xff\x4f\xff\x51": "JP2OpenJPEG",
    b"EHFA_HEADER_TAG": "HFA",
    b"RIFF": "WEBP",
    b"GIF8": "GIF",
    b"BM": "BMP",
}


def open_reader(location: str | tuple[str, ...], mosaic: bool = False) -> Reader:
    if not isinstance(location, str):
        return combine({path: _open_file(path) for path in location}, mosaic)
    with opening(location):
        if paths.is_zarr(location):
            from gigactf.sources.ome_zarr import ZarrReader

            return ZarrReader(location)
        if paths.is_dicom_folder(location):
            slides = [path for path in paths.find_images(location) if path.lower().endswith(".dcm")]
            if len(slides) != 1:
                raise ValueError(f"it holds {len(slides)} DICOM slides; name a file of the one to read")
            return _open_slide(slides[0])
        if storage.is_folder(location):
            return combine({path: _open_file(path) for path in paths.mosaic_files(location)}, True, location)
    return _open_file(location)


def _open_file(path: str) -> Reader:
    with opening(path):
        head = storage.read_range(path, 0, 1024)
        kind = paths.kind_of(head)
        if storage.name_of(path).lower().endswith(paths.SLIDE_SUFFIXES) or (not kind and head[128:132] == b"DICM"):
            return _open_slide(path)
        if kind == "TIFF":
            return _open_tiff(path)
        if kind:
            return _open_picture(path, kind)
        if b"<VRTDataset" in head:
            from gigactf.sources.vrt import VrtReader

            return VrtReader(_local(path))
        for signature, driver in GDAL_DRIVERS.items():
            if head.startswith(signature):
                return _open_with_gdal(path, driver)
        raise ValueError("it is not an image in a format that gigactf reads" if head else "the file is empty")


def _open_tiff(path: str) -> Reader:
    from gigactf.sources.tiff import TiffReader, Unsuited

    try:
        reader = TiffReader(path)
    except Unsuited as unsuited:
        is_slide = unsuited.is_slide
    else:
        return _placed(reader, path, "GTiff", reader.has_map_tags)
    return _open_slide(path) if is_slide else _open_with_gdal(path, "GTiff")


def _open_picture(path: str, kind: str) -> Reader:
    from gigactf.sources.pictures import PictureReader

    reader = PictureReader(path, kind)
    return _open_with_gdal(path, kind) if reader.is_deep_colour else _placed(reader, path, kind, False)


def _placed(reader: Reader, path: str, driver: str, has_map_tags: bool) -> Reader:
    if has_map_tags or paths.map_sidecars(path):
        from gigactf.sources.gdal import add_map_metadata

        add_map_metadata(reader.header, path, driver)
    return reader


def _open_slide(path: str) -> Reader:
    from gigactf.sources.slides import SlideReader

    return SlideReader(_local(path))


def _open_with_gdal(path: str, driver: str) -> Reader:
    from gigactf.sources.gdal import GdalReader

    return GdalReader(_local(path), driver)


def _local(path: str) -> str:
    if storage.is_remote(path):
        raise ValueError("a file of this kind is read only from a disk; download it")
    return path

"""Choose the reader for a file, by its content where that tells. Each library is imported only for its own files."""

from __future__ import annotations

from collections.abc import Sequence

from gigactf import storage
from gigactf.sources import paths
from gigactf.sources.collar import without_collar
from gigactf.sources.masked import MissingTiles
from gigactf.sources.options import NO_VALUE, Options
from gigactf.sources.reader import Reader, opening, some
from gigactf.sources.series import record_series
from gigactf.sources.settling import settle

JPEG_2000 = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")
# Only these of GDAL's drivers are used: others would take a text file for a table of heights, or for a web service.
GDAL_DRIVERS = {
    **dict.fromkeys(JPEG_2000, "JP2OpenJPEG"),
    b"EHFA_HEADER_TAG": "HFA",
    b"RIFF": "WEBP",
    b"GIF8": "GIF",
    b"BM": "BMP",
}
NETCDF = (b"CDF\1", b"CDF\2", b"CDF\5", b"\x89HDF\r\n\x1a\n")


def open_reader(location: str | tuple[str, ...], options: Options) -> Reader:
    reader = _open_layer(location, options)
    if not (options.stack or options.cloud or reader.header.quality):
        return reader
    from gigactf.sources.layers import Layer, combine_layers

    # The other options are about the first image: a DEM has no such series, and there 0 is a height.
    further = Options(cloud=options.cloud)
    layers = [Layer(storage.public(location if isinstance(location, str) else location[0]), reader)]
    layers += [Layer(storage.public(path), _open_layer(path, further)) for path in options.stack or ()]
    return combine_layers(layers, options.cloud)


def _open_layer(location: str | tuple[str, ...], options: Options) -> Reader:
    collars = options.finds_collars
    if not isinstance(location, str):
        return _open_several(location, options, options.mosaic, collars)
    with opening(location):
        if not paths.is_plain_folder(location):
            reader = _open_one(location, options)
            return without_collar(reader) if collars else reader
        reader = _open_several(paths.mosaic_files(location), options, True, collars)
        if others := paths.left_out_of_mosaic(location):
            reader.header.notes += (f"{some(others)}: VRTs and folders inside a mosaic's folder are not read",)
        return reader


def _open_band(path: str) -> Reader:
    """Only formats that hold their own pixels: a VRT would let a product's metadata have any file read."""
    with opening(path):
        storage.forget_redirect(path)
        head = storage.read_range(path, 0, 16)
        if paths.kind_of(head) == "TIFF":
            return settle(_open_tiff(path, Options()), Options())
        if not head.startswith(JPEG_2000):
            raise ValueError("a product's band must be a TIFF or JPEG 2000 file; download it again")
        return _open_with_gdal(path, "JP2OpenJPEG")


def _open_several(files: Sequence[str], options: Options, mosaic: bool, collars: bool) -> Reader:
    from gigactf.sources.grouping import combine

    readers = {path: _open_one(path, options) for path in files}
    for path in [path for path in files if readers[path].header.quality]:
        from gigactf.sources.layers import Layer, combine_layers

        readers[path] = combine_layers([Layer(storage.public(path), readers[path])], None)
    return combine(readers, mosaic, collars)


def _open_one(path: str, options: Options) -> Reader:
    with opening(path):
        storage.forget_redirect(path)
        if paths.is_product(path):
            from gigactf.sources.products import open_product

            return settle(open_product(path, _open_band, options.cloud != NO_VALUE), options)
        if paths.is_zarr(path):
            from gigactf.sources.ome_zarr import ZarrReader

            return settle(ZarrReader(path, options.series), options)
        if paths.is_dicom_folder(path):
            slides = [file for file in paths.find_images(path) if file.lower().endswith(".dcm")]
            if len(slides) != 1:
                raise ValueError(f"it holds {len(slides)} DICOM slides; name a file of the one to read")
            return settle(_open_slide(slides[0]), options)
        return settle(_open_file(path, options), options)


def _open_file(path: str, options: Options) -> Reader:
    head, name = storage.read_range(path, 0, 1024), storage.name_of(path).lower()
    kind = paths.kind_of(head)
    if name.endswith(paths.SLIDE_SUFFIXES) or (not kind and head[128:132] == b"DICM"):
        return _open_slide(path)
    if kind == "TIFF":
        return _open_tiff(path, options)
    if kind:
        return _open_picture(path, kind)
    if b"<VRTDataset" in head:
        from gigactf.sources.vrt import VrtReader

        return VrtReader(_local(path))
    if head.startswith(NETCDF):
        from gigactf.sources.netcdf import open_netcdf

        return open_netcdf(_local(path), options)
    if name.endswith(".hdr"):
        return _open_file(paths.raw_samples(_local(path)), options)
    # Bare samples may begin like a short signature by chance.
    if not head.startswith(b"EHFA_HEADER_TAG") and (header := paths.raw_header(path)):
        from gigactf.sources.raw import RawReader

        return RawReader(path, header)
    for signature, driver in GDAL_DRIVERS.items():
        if head.startswith(signature):
            return _open_with_gdal(path, driver)
    if head.startswith(b"PK\3\4") or head[257:262] == b"ustar":
        raise ValueError("it is not an image but an archive; unpack it, and give the folder or the file")
    raise ValueError("it is not an image in a format that gigactf reads" if head else "the file is empty")


def _open_tiff(path: str, options: Options) -> Reader:
    from gigactf.sources.tiff import TiffReader

    tiff = TiffReader(path, options.series)
    reader: Reader = tiff
    if tiff.library == "OpenSlide":
        reader = _open_slide(path)
    elif tiff.library == "GDAL":
        from gigactf.sources.gdal import GdalReader

        reader = GdalReader(_gdal_name(_local(path), tiff.page_number), "GTiff")
        tiff.lend_header(reader.header)
    elif tiff.has_map_tags or tiff.page_number == 0:
        _placed(reader, _gdal_name(path, tiff.page_number), "GTiff", tiff.has_map_tags)
    record_series(reader.header, tiff.series, tiff.chosen_series, options.series)
    if tiff.present is None:
        return reader
    if not options.palette and reader.header.nodata is None:  # GDAL leaves out the tiles of a mask that are all 0
        tiff.take_missing_tiles_for_zeros()
        reader.header.rules |= {"missing tiles are 0"}
        return reader
    return MissingTiles(reader, *tiff.present)


def _gdal_name(path: str, page: int) -> str:
    return f"GTIFF_DIR:{page + 1}:{_local(path)}" if page else path


def _open_picture(path: str, kind: str) -> Reader:
    from gigactf.sources.pictures import PictureReader

    reader = PictureReader(path, kind)
    if not reader.is_deep_colour:
        return _placed(reader, path, kind, False)
    return _open_with_gdal(path, kind)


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

    reader = GdalReader(_local(path), driver)
    if driver in ("PNG", "WEBP", "GIF"):
        from gigactf.sources.pictures import PARSERS, add_picture_metadata

        with open(path, "rb") as file:
            add_picture_metadata(reader.header, PARSERS[driver](file))
    return reader


def _local(path: str) -> str:
    if storage.is_remote(path):
        raise ValueError("a file of this kind is read only from a disk; download it")
    return path

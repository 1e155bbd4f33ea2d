"""The least that each scanner's format needs, for slides of 0.5 um a pixel."""

import struct

import imagecodecs
import numpy as np
import pydicom
import tifffile
import zarr

from tests.sources.writers import noise, set_tags, tiles_of

TILED = {"tile": (128, 128), "photometric": "rgb", "metadata": None}


def write_svs(path, data, encode, compression, photometric="rgb"):
    """Two levels among a thumbnail, a label and a macro of the slide's own proportions."""
    description = "Aperio Image Library v12\nscan|AppMag = 20|MPP = 0.5"
    with tifffile.TiffWriter(path) as tiff:
        for step, name in ((1, None), (5, "thumbnail"), (4, None), (2, "label"), (3, "macro")):
            level = data[::step, ::step]
            if name:
                text = f"Aperio Image Library v12\n{name} 1x1"
                kind = {"label": 1, "macro": 9}.get(name, 0)
                tiff.write(noise(*level.shape), description=text, subfiletype=kind, metadata=None)
            else:
                tiles = (encode(tile) for tile in tiles_of(level, 128))
                layout = {"shape": level.shape, "dtype": level.dtype, "compression": "zlib"}
                tiff.write(tiles, description=description, **layout, **TILED)
    for page in (0, 2):
        set_tags(path, page, Compression=compression, PhotometricInterpretation={"rgb": 2, "ycbcr": 6}[photometric])
    return path


def rgb_coded_jpeg(tile):
    """As Aperio writes it: nothing in the stream says that it is not YCbCr."""
    stream = bytearray(imagecodecs.jpeg_encode(tile, 95, colorspace="RGB", outcolorspace="RGB", subsampling="444"))
    adobe = stream.index(b"\xff\xee")
    del stream[adobe : adobe + 16]
    frame, scan = stream.index(b"\xff\xc0"), stream.index(b"\xff\xda")
    stream[frame + 10 : frame + 19 : 3] = stream[scan + 5 : scan + 11 : 2] = b"\0\1\2"
    return bytes(stream)


def jpeg2000(tile):
    return imagecodecs.jpeg2k_encode(tile, codecformat="J2K", reversible=True, mct=False)


def ycbcr_jpeg2000(tile):
    matrix = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
    return jpeg2000(np.rint(tile @ matrix.T + (0, 128, 128)).clip(0, 255).astype(np.uint8))


def write_philips(path, data):
    """Its second level is padded to whole tiles, so its size does not tell its scale."""
    spacing = '<Attribute Name="DICOM_PIXEL_SPACING">"{0}" "{0}"</Attribute>'
    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing.format(size)}</DataObject>' for size in (5e-4, 1e-3)
    )
    description = (
        '<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>'
        '<DataObject ObjectType="DPScannedImage"><Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>'
        f'{spacing.format(5e-4)}<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>{levels}</Array>'
        "</Attribute></DataObject></Array></Attribute></DataObject>"
    )
    half = data[::2, ::2]
    padded = np.pad(half, [(0, -half.shape[0] % 128), (0, -half.shape[1] % 128), (0, 0)])
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(data, description=description, software="Philips DP v1.0", **TILED)
        tiff.write(padded, subfiletype=1, **TILED)
    return path


def write_scn(path, data, top, left):
    """The scan lies at (top, left) of an otherwise unscanned slide, and reaches its far corner."""
    height, width = data.shape[:2]
    description = (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="{(left + width) * 500}" sizeY="{(top + height) * 500}"><image>'
        f'<pixels><dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>'
        f'<view sizeX="{width * 500}" sizeY="{height * 500}" offsetX="{left * 500}" offsetY="{top * 500}"/>'
        "<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings><illuminationSettings>"
        "<illuminationSource>brightfield</illuminationSource></illuminationSettings></scanSettings>"
        "</image></collection></scn>"
    )
    tifffile.imwrite(path, data, description=description, resolution=(2e4, 2e4), resolutionunit="centimeter", **TILED)
    return path


def write_bif(path, data):
    """320 x 448 pixels, as 3 x 5 tiles that overlap by 32 and 48."""
    tiles = [[data[y : y + 128, x : x + 128] for x in range(0, 400, 80)] for y in range(0, 288, 96)]
    joint = '<TileJointInfo Confidence="100" Direction="{}" Tile1="{}" Tile2="{}" OverlapX="{}" OverlapY="{}"/>'
    stitching = (
        '<EncodeInfo><SlideStitchInfo><ImageInfo AOIScanned="1" Width="128" Height="128" NumRows="3" NumCols="5" '
        f'Pos-X="0" Pos-Y="0">{joint.format("RIGHT", 1, 2, 48, 0)}{joint.format("UP", 5, 6, 0, 32)}</ImageInfo>'
        '</SlideStitchInfo><AoiOrigin><AOI0 OriginX="0" OriginY="0"/></AoiOrigin></EncodeInfo>'
    )
    pages = [
        (noise(32, 32), "Label Image", '<iScan Magnification="20" ScanRes="0.5"/>'),
        (np.vstack([np.hstack(row) for row in tiles]), "level=0 mag=20", stitching),
    ]
    with tifffile.TiffWriter(path) as tiff:
        for pixels, description, xmp in pages:
            tiff.write(pixels, description=description, extratags=[(700, "B", len(xmp), xmp.encode(), True)], **TILED)
    return path


def write_mrxs(path, data):
    """The sides of `data` are multiples of 64. Its first tile is left unscanned."""
    folder = path.with_suffix("")
    folder.mkdir()
    path.write_bytes(imagecodecs.jpeg_encode(noise(16, 16)))  # the file itself is only a preview
    (folder / "Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_ID=1\nSLIDE_VERSION=1.9\nOBJECTIVE_MAGNIFICATION=20\n"
        f"IMAGENUMBER_X={data.shape[1] // 64}\nIMAGENUMBER_Y={data.shape[0] // 64}\n"
        "[HIERARCHICAL]\nINDEXFILE=Index.dat\nHIER_COUNT=1\nHIER_0_NAME=Slide zoom level\nHIER_0_COUNT=1\n"
        "HIER_0_VAL_0_SECTION=LEVEL\nNONHIER_COUNT=1\nNONHIER_0_NAME=Other\nNONHIER_0_COUNT=1\nNONHIER_0_VAL_0=Other\n"
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        "[LEVEL]\nIMAGE_CONCAT_FACTOR=0\nOVERLAP_X=0\nOVERLAP_Y=0\nIMAGE_FILL_COLOR_BGR=0\nIMAGE_FORMAT=PNG\n"
        "MICROMETER_PER_PIXEL_X=0.5\nMICROMETER_PER_PIXEL_Y=0.5\nDIGITIZER_WIDTH=64\nDIGITIZER_HEIGHT=64\n"
    )
    streams, records = b"", []
    for number, tile in list(enumerate(tiles_of(data, 64)))[1:]:
        stream = imagecodecs.png_encode(tile)
        records += [number, len(streams), len(stream), 0]
        streams += stream
    (folder / "Data0000.dat").write_bytes(streams)
    words = [14, 0, 18, 0, 26, len(records) // 4, 0, *records]  # a chain of offsets that ends at the records
    (folder / "Index.dat").write_bytes(b"01.021" + struct.pack(f"<{len(words)}i", *words))
    return path


def write_dicom(folder, data, series="1.2.3"):
    folder.mkdir(exist_ok=True)
    for step in (1, 2):
        level, measures, shared, file = data[::step, ::step], pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
        tiles = tiles_of(level, 64)
        measures.PixelSpacing = [0.0005 * step] * 2
        shared.PixelMeasuresSequence = [measures]
        file.SOPClassUID, file.SOPInstanceUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage, f"{series}.{step}"
        file.SeriesInstanceUID, file.SharedFunctionalGroupsSequence = series, [shared]
        file.ImageType, file.DimensionOrganizationType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"], "TILED_FULL"
        file.TotalPixelMatrixRows, file.TotalPixelMatrixColumns = level.shape[:2]
        file.set_pixel_data(np.stack(tiles), "RGB", 8, generate_instance_uid=False)
        file.save_as(folder / f"{series}.{step}.dcm", enforce_file_format=True)
    return folder


def write_qptiff(path, data, names):
    description = (
        '<?xml version="1.0"?><PerkinElmer-QPI-ImageDescription><ImageType>{}</ImageType><Name>{}</Name>'
        "</PerkinElmer-QPI-ImageDescription>"
    )
    common = {"software": "PerkinElmer-QPI", "metadata": None, "resolution": (2e4, 2e4), "resolutionunit": "centimeter"}
    with tifffile.TiffWriter(path) as tiff:
        for step, kind in ((1, "FullResolution"), (2, "ReducedResolution")):
            for band, name in enumerate(names):
                plane = data[::step, ::step, band]
                tiff.write(plane, description=description.format(kind, name), tile=(128, 128), **common)
            if step == 1:
                tiff.write(noise(30, 42), description=description.format("Thumbnail", ""), **common)
    return path


def write_ome_tiff(path, data, names):
    """Two planes in depth, the second of them blank."""
    planes = np.stack([data, np.zeros_like(data)]).transpose(0, 3, 1, 2)
    metadata = {"axes": "ZCYX", "PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "Channel": {"Name": names}}
    layout = {"tile": (128, 128), "photometric": "minisblack"}
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(planes, subifds=1, metadata=metadata, **layout)
        tiff.write(planes[..., ::2, ::2], subfiletype=1, **layout)
    return path


def write_ome_zarr(path, data, zarr_format=3, **layout):
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    datasets = []
    for number, step in enumerate((1, 2)):
        level = data[::step, ::step].transpose(2, 0, 1)[None]
        array = group.create_array(str(number), shape=level.shape, dtype=level.dtype, chunks=(1, 1, 256, 256), **layout)
        array[:] = level  # in one go: writers that share a shard lose chunks
        scale = {"type": "scale", "scale": [1, 1, 0.5 * step, 0.5 * step]}
        datasets.append({"path": str(number), "coordinateTransformations": [scale]})
    axes = [{"name": "t"}, {"name": "c"}, *({"name": name, "unit": "micrometer"} for name in "yx")]
    ome = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    group.attrs.update({"ome": ome} if zarr_format == 3 else ome)
    return path

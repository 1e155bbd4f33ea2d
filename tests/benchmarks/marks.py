"""Training from a few marks: accuracy, calibration, a margin of glass, and real pen."""

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from scipy.ndimage import binary_dilation, distance_transform_edt

import gigactf
from gigactf.grid import Window
from tests.benchmarks.accuracy import evaluated

SEEDS = {"aerial": 3, "lung": 3, "colon": 1}
PADDED_SIDE, TILE = 32768, 256
STAINED = 200  # a pixel's darkest band is under this


def from_discs(bench, name, seed):
    folder, model = bench.fresh("marks"), bench.scratch / f"{name}-marks{seed}.model"
    bench.tool("make_marks", bench.data / name, folder, "--seed", seed)
    timing = bench.gigactf("train", folder / "train" / "images", folder / "train" / "labels", "-o", model)
    return evaluated(bench, model, name) | timing.figures()


def write_padded(path, image, metres):
    """The section in the corner of a pyramid, and all the rest in the colour of its glass."""
    glass = np.median(image[image.min(2) > 225], 0).astype(np.uint8)

    def tiles(small, side):
        blank = imagecodecs.zlib_encode(np.tile(glass, (TILE, TILE, 1)))
        for row, column in Window(0, 0, side, side).tiles(TILE, TILE):
            part, tile = small[Window.tile(row, column, TILE, TILE).slices], np.tile(glass, (TILE, TILE, 1))
            tile[: len(part), : part.shape[1]] = part
            yield imagecodecs.zlib_encode(tile) if part.size else blank

    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in (1, 4, 16):
            side, small = PADDED_SIDE // factor, np.asarray(Image.fromarray(image).reduce(factor))
            options = {"resolution": (0.01 / metres / factor,) * 2, "resolutionunit": "CENTIMETER", "metadata": None}
            options |= {"tile": (TILE, TILE), "compression": "zlib", "subfiletype": int(factor > 1)}
            tiff.write(tiles(small, side), shape=(side, side, 3), dtype=np.uint8, photometric="rgb", **options)
    return path


def by_pixel(result, shape, plane="labels"):
    rows, columns = ((np.arange(side) / result.label_scale).astype(int) for side in shape[:2])
    return result.read(Window(0, 0, rows[-1] + 1, columns[-1] + 1), plane)[rows][:, columns]


def with_a_margin(bench):
    plain, marks = (
        bench.data / "slides/CMU-1-Small-Region.svs",
        bench.data / "annotations/CMU-1-Small-Region.marks.geojson",
    )
    source = gigactf.open_image(plain)
    image = source.read(0, Window.of(source.shape)).data
    padded, stained = write_padded(bench.scratch / "padded.tif", image, source.info.pixel_size), image.min(2) < STAINED
    figures, labels = {}, {}
    for name, path in (("plain", plain), ("padded", padded)):
        figures[name] = bench.gigactf("train", path, marks, "-o", bench.scratch / f"{name}.model").figures()
        model = gigactf.load_model(bench.scratch / f"{name}.model")
        result, (glass,) = model.label(path).save(bench.fresh(name)), (c.id for c in model.classes if c.ignored)
        labels[name] = by_pixel(result, image.shape)[stained]
        figures[name]["stained_called_glass"] = round(100 * float(np.mean(labels[name] == glass)), 2)
        figures[name]["tissue_pixels"] = sum(row["pixels"] for row in result.areas() if row["id"] != glass)
    return figures | {"alike": round(100 * float(np.mean(labels["plain"] == labels["padded"])), 2)}


def real_pen(bench, seed=0, radius=10):
    """20 discs on stained tissue and 20 on glass, all clear of the pen."""
    image = np.asarray(Image.open(bench.data / "thumbnails/histoqc_pen_green.png").convert("RGB"))
    pen = np.asarray(Image.open(bench.data / "thumbnails/histoqc_pen_green_mask.png").convert("L")) > 127
    clear, colour = ~binary_dilation(pen, iterations=8), image.astype(int)
    tissue = clear & (colour[..., 0] > colour[..., 1] + 15) & (image.min(2) < STAINED)
    rng, marks = np.random.default_rng(seed), np.zeros(pen.shape, np.uint8)
    rows, columns = np.ogrid[: len(pen), : pen.shape[1]]
    for label, region in enumerate((tissue, clear & (image.min(2) > 232)), 1):
        for y, x in rng.permutation(np.argwhere(distance_transform_edt(region) > radius / 2))[:20]:
            marks[(np.hypot(rows - y, columns - x) <= radius) & region] = label
    result = gigactf.train(image, marks, classes={1: "Tissue", 2: "Glass*"}).label(image)
    flagged = by_pixel(result, image.shape, "confidence") == 0
    return {name: round(100 * float(flagged[where].mean()), 1) for name, where in (("pen", pen), ("tissue", tissue))}


def run(bench):
    figures = {name: [from_discs(bench, name, seed) for seed in range(seeds)] for name, seeds in SEEDS.items()}
    return figures | {"margin": with_a_margin(bench), "pen": real_pen(bench)}

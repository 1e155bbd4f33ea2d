"""Small made-up images with known labels, and ways to run the command line on them."""

import numpy as np
import tifffile
from click.testing import CliRunner
from PIL import Image

from gigactf.cli import cli
from gigactf.grid import Window

NAMES = {1: "glass", 2: "stroma", 3: "tumour"}
COLOURS = np.array([(0, 0, 0), (238, 236, 240), (215, 140, 175), (140, 90, 165)])
GRAIN = np.array([0, 2, 14, 30])


def layout(shape, seed=0, region=200):
    """Class ids 1 to 3 in smooth regions about `region` pixels wide."""
    rng = np.random.default_rng(seed)
    knots = [side // region + 3 for side in shape]
    fields = [
        np.asarray(Image.fromarray(rng.standard_normal(knots, np.float32)).resize(shape[::-1], Image.BICUBIC))
        for _ in NAMES
    ]
    return np.argmax(fields, 0).astype(np.uint8) + 1


def paint(labels, seed=0):
    noise = np.random.default_rng(seed).standard_normal(labels.shape, np.float32) * GRAIN.astype(np.float32)[labels]
    return np.clip(COLOURS.astype(np.float32)[labels] + noise[..., None], 0, 255).astype(np.uint8)


def scene(shape=(512, 512), seed=0, region=200):
    """An RGB image and its labels."""
    labels = layout(shape, seed, region)
    return paint(labels, seed), labels


def deepened(image):
    """In 16 bits, with a fourth band."""
    return np.dstack([image, 255 - image[..., 0]]).astype(np.uint16) * 40 + 1000


def masked(image, valid):
    return np.ma.masked_array(image, np.repeat(~valid[..., None], image.shape[2], 2))


def write_slide(path, image, levels=(1, 4, 16), microns=0.5, **options):
    """A tiled pyramid; lossless unless `options` name a compression."""
    with tifffile.TiffWriter(path) as tiff:
        for factor in levels:
            size = {"resolution": (1e4 / microns / factor,) * 2, "resolutionunit": "CENTIMETER"} if microns else {}
            data = np.asarray(Image.fromarray(image).reduce(factor))
            tiff.write(data, tile=(256, 256), subfiletype=int(factor > 1), metadata=None, **size, **options)
    return path


def whole(result, plane="labels"):
    return result.read(Window.of(result.shape), plane)


def run(*arguments, code=0):
    """Run a command in this process, and check its exit code. An exception that would show a traceback is raised."""
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def refusal(*arguments):
    """The one line with which a command fails."""
    lines = [line for line in run(*arguments, code=1).stderr.splitlines() if not line.startswith("Note: ")]
    assert len(lines) == 1, lines
    return lines[0]

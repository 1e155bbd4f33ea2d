"""The shape of Barron and Malik's Table 1 on both real sets, and accuracy against time beside the peers.

As in the paper, a tree of T levels spans 512 px, so its leaves are 512 / 2**(T - 1) px wide.
"""

import time

import numpy as np
from PIL import Image

import gigactf
from tests.benchmarks.peers import peer

DEPTHS = range(4, 10)
BIASES = (0.0, 0.1, 0.25)


def read_split(folder):
    paths = sorted((folder / "images").iterdir())
    masks = [np.asarray(Image.open(folder / "labels" / f"{path.stem}.png")) for path in paths]
    return [np.asarray(Image.open(path).convert("RGB")) for path in paths], masks


def trial(train, test, timed=False, **options):
    model = gigactf.train(*train, **options)
    found, pixels = model.evaluate(*test), sum(mask.size for mask in test[1])
    figures = {"accuracy": found["accuracy"], "classifications": round(found["nodes_evaluated"] * 512**2 / pixels)}
    if timed:
        started = time.process_time()
        for image in test[0]:
            model.label(image).labels.compute(scheduler="synchronous")
        figures["mpx_per_second"] = round(pixels / 1e6 / (time.process_time() - started), 1)
    return figures


def eight_images(bench):
    """Whole-process training at the paper's size."""
    pairs = [pair for pair in zip(*read_split(bench.data / "aerial/train"), strict=True) if min(pair[1].shape) >= 512]
    for kind, arrays in zip(("images", "labels"), zip(*pairs[::4][:8], strict=True), strict=True):
        (bench.scratch / kind).mkdir()
        for number, array in enumerate(arrays):
            Image.fromarray(array[:512, :512]).save(bench.scratch / kind / f"{number}.png")
    options = "--preset", "paper", "--leaf", 8, "-o", bench.scratch / "eight.model"
    return bench.gigactf("train", bench.scratch / "images", bench.scratch / "labels", *options).figures()


def plot(figures, path):
    from matplotlib.figure import Figure

    figure = Figure((10, 4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("aerial", "lung"), strict=True):
        table = figures[name]
        lines = {
            "gigactf, by effort": table["default"].values(),
            "paper preset, T=4 to 9": table["overlap, bias 0.1"].values(),
            "paper, leaves only": table["overlap, leaves only"].values(),
            "random forest, 1/1 and 1/4": [table["peers"]["forest"], table["peers"]["forest at 1/4"]],
            "ResNet-18": [table["peers"]["resnet"]],
        }
        for title, points in lines.items():
            axes.semilogx(
                [1000 / p["mpx_per_second"] for p in points], [p["accuracy"] for p in points], "o-", label=title
            )
        axes.set(title=name, xlabel="ms a megapixel on one core, without reading", ylabel="accuracy (%)")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=100)


def one_set(bench, name):
    train, test = (read_split(bench.data / name / split) for split in ("train", "test"))
    table = {
        "default": {effort: trial(train, test, True, effort=effort) for effort in ("fast", "balanced", "thorough")}
    }
    for overlap in (False, True):
        for bias in (None, *BIASES):
            row = f"{'overlap' if overlap else 'no overlap'}, {'leaves only' if bias is None else f'bias {bias:g}'}"
            table[row] = {}
            for depth in DEPTHS:
                tree = {"leaf": 512 >> depth - 1, "top": 0 if bias is None else depth - 1, "bias": bias or 0.0}
                timed = overlap and bias in (None, 0.1)
                table[row][depth] = trial(train, test, timed, preset="paper", overlap=overlap, **tree)
    peers = {"forest": ("forest", name), "forest at 1/4": ("forest", name, 4), "resnet": ("resnet", name)}
    return table | {"peers": {title: peer(bench, *arguments) for title, arguments in peers.items()}}


def run(bench):
    figures = {"eight_images": eight_images(bench)} | {name: one_set(bench, name) for name in ("aerial", "lung")}
    plot(figures, bench.work / "accuracy-against-time.png")
    return figures

"""Speed and accuracy of the same runs on the quilts, beside the decode floor."""

import json

REPEATS = 3


def label(bench, model, image, *options, repeats=REPEATS):
    """The run of median time, each into an empty folder."""
    runs = [bench.gigactf("label", model, image, "-o", bench.fresh("out"), *options) for _ in range(repeats)]
    summary = json.loads((bench.scratch / "out" / image.stem / "summary.json").read_text())
    median = sorted(runs, key=lambda run: run.seconds)[repeats // 2]
    shown = {key: summary[key] for key in ("depth", "efficiency")}
    return (
        median.figures()
        | shown
        | {"decoded": round(summary["pixels_decoded"] / summary["width"] / summary["height"], 3)}
    )


def scored(bench, model, name, *options, repeats=REPEATS):
    figures = label(bench, model, bench.image(name), *options, repeats=repeats)
    return figures | bench.score(bench.scratch / "out", bench.work / f"{name}.labels.tif")


def by_effort(bench, name):
    model, image = bench.model(f"{name}-train"), bench.image(name)
    bench.floor(image)  # fills the page cache
    figures = {"training": bench.trainings[model].figures(), "printed": bench.trainings[model].output.splitlines()}
    figures["image_mb"] = image.stat().st_size // 10**6
    runs = {effort: ("--effort", effort) for effort in ("fast", "balanced", "thorough")} | {
        "exhaustive": ("--exhaustive",)
    }
    floor = bench.floor(image)
    for kind, options in runs.items():
        found = scored(bench, model, name, *options, repeats=REPEATS if kind in ("fast", "balanced") else 1)
        stored = sum(path.stat().st_size for path in (bench.scratch / "out").rglob("*"))
        figures[kind] = found | {"floor": floor, "of_floor": round(found["seconds"] / floor, 2), "mb": stored // 10**6}
        if kind == "fast":  # the machine's speed drifts
            floor = bench.floor(image)
    return figures


def run(bench):
    return {name: by_effort(bench, name) for name in ("slide", "mosaic")}

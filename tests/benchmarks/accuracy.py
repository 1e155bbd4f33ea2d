"""Accuracy with default settings on the real images, from full masks."""

import json

SETS = ("aerial", "lung", "colon", "kidney")


def evaluated(bench, model, name, *options):
    test = bench.data / name / "test"
    found = json.loads(bench.gigactf("evaluate", model, test / "images", test / "labels", "--json", *options).output)
    return {key: found[key] for key in ("accuracy", "miou", "calibration_error", "unfamiliar_share")}


def on_test_split(bench, name):
    """The default effort is also scored by the independent scorer."""
    model, test = bench.model(name), bench.data / name / "test"
    timing = bench.gigactf("label", model, test / "images", "-o", bench.fresh("out"))
    return {
        "scored": bench.score(bench.scratch / "out", test / "labels"),
        **{effort: evaluated(bench, model, name, "--effort", effort) for effort in ("fast", "balanced", "thorough")},
        "label_seconds": timing.seconds,
        "training": bench.trainings[model].figures(),
        "printed": bench.trainings[model].output.splitlines(),
    }


def run(bench):
    return {name: on_test_split(bench, name) for name in SETS}

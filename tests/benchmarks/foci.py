"""Small regions that were planted in a collage: how many each effort finds, and its false alarms."""

from tests.benchmarks.speed import scored


def run(bench):
    model = bench.model("foci-train")
    figures = {
        effort: scored(bench, model, "foci", "--effort", effort, repeats=1)
        for effort in ("fast", "balanced", "thorough")
    }
    return figures | {"training": bench.trainings[model].figures()}

"""What the benchmarks share: the standard workloads, and whole-process timing."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# The generator, and its arguments.
WORKLOADS = {
    "slide-train": ("make_quilt", "lung", "train", 32768, "--slide", "--seed", 50),
    "slide": ("make_quilt", "lung", "test", 98000, "--slide", "--seed", 51),
    "slide1g": ("make_quilt", "lung", "test", 32768, "--slide", "--seed", 52),
    "mosaic-train": ("make_quilt", "aerial", "train", 32768, "--seed", 54),
    "mosaic": ("make_quilt", "aerial", "test", 51000, "--seed", 55, "--flat"),
    "foci-train": ("make_collage", "lung", "train", 32768),
    "foci": ("make_collage", "lung", "test", 100000, "--seed", 1),
    "foci1g": ("make_collage", "lung", "test", 32768, "--seed", 2),
}
# A child's peak memory starts at its parent's, so a small process starts the one that is measured.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_maxrss)
sys.exit(status != 0)
"""
GIGACTF = (str(Path(sys.executable).with_name("gigactf")),)


@dataclass
class Timing:
    seconds: float
    peak_mb: int
    output: str

    def figures(self):
        return {"seconds": self.seconds, "peak_mb": self.peak_mb}


def timed(*command):
    """Run a process to its end."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    *lines, figures = subprocess.run(launch, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines(True)
    seconds, peak_kb = figures.split()
    return Timing(round(float(seconds), 2), int(peak_kb) // 1024, "".join(lines))


class Bench:
    """`kit` holds `data` and `tools`. Workloads are kept in `work` between runs; all else is made anew in `scratch`."""

    def __init__(self, kit, work):
        self.data, self.tools, self.work = Path(kit) / "data", Path(kit) / "tools", Path(work)
        self.work.mkdir(parents=True, exist_ok=True)
        self.scratch = Path(tempfile.mkdtemp(dir=self.work))
        self.trainings = {}

    def gigactf(self, *arguments):
        return timed(*GIGACTF, *arguments)

    def tool(self, name, *arguments):
        return timed(sys.executable, self.tools / f"{name}.py", *arguments).output

    def image(self, name):
        """A workload's path. Its truth is beside it, as NAME.labels.tif."""
        if not (self.work / f"{name}.labels.tif").exists():
            tool, dataset, split, *rest = WORKLOADS[name]
            self.tool(tool, self.data / dataset if tool == "make_quilt" else dataset, split, self.work / name, *rest)
        return self.work / f"{name}.tif"

    def model(self, name, *options):
        """The path of a model trained on a workload, or on the training split of a set."""
        path = self.scratch / "".join(map(str, (name, *options, ".model")))
        if path not in self.trainings:
            if name in WORKLOADS:
                inputs = self.image(name), self.work / f"{name}.labels.tif"
            else:
                inputs = self.data / name / "train" / "images", self.data / name / "train" / "labels"
            self.trainings[path] = self.gigactf("train", *inputs, "-o", path, *options)
        return path

    def fresh(self, name):
        """A path with nothing there."""
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        return self.scratch / name

    def floor(self, image):
        return float(self.tool("decode_floor", image))

    def score(self, out, truth):
        return json.loads(self.tool("score", out, truth))

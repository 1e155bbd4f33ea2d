"""What gigactf is compared with, on one core."""

import json
import re

UNET_REDUCTIONS = {"aerial": 1, "lung": 2, "colon": 1, "kidney": 4}


def peer(bench, name, dataset, shrink=1):
    printed = bench.tool("peers", name, bench.data / dataset, "--shrink", shrink)
    accuracy, miou = max(tuple(map(float, pair)) for pair in re.findall(r"([\d.]+)% / ([\d.]+) mIoU", printed))
    return {"accuracy": accuracy, "miou": miou, "mpx_per_second": float(re.search(r"([\d.]+) Mpx/s", printed)[1])}


def run(bench):
    return {
        name: {kind: peer(bench, kind, name) for kind in ("forest", "resnet")}
        | {"unet": json.loads(bench.tool("unet", bench.data / name, "--reduce", reduction))}
        for name, reduction in UNET_REDUCTIONS.items()
    }

"""Train and label a cohort on a Dask cluster.

    python examples/cluster.py OUT
    python examples/cluster.py OUT --model my.model --images slides --scheduler tcp://HOST:8786

With no images it draws its own slides, and with no scheduler it starts two workers on this machine.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

from distributed import Client, LocalCluster

import gigactf
from gigactf.demo.slide import draw_slide


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="a folder that the workers see too")
    parser.add_argument("--model")
    parser.add_argument("--images", nargs="+")
    parser.add_argument("--scheduler", metavar="ADDRESS")
    arguments = parser.parse_args()
    if bool(arguments.model) != bool(arguments.images):
        parser.error("give both --model and --images, or neither")

    with ExitStack() as stack:
        cluster = arguments.scheduler or stack.enter_context(
            LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        )
        stack.enter_context(Client(cluster))  # from here on, gigactf works on the cluster

        if arguments.model:
            model, images = gigactf.load_model(arguments.model), arguments.images
        else:
            slides = [draw_slide(arguments.out / "inputs" / str(seed), side=2048, seed=seed) for seed in range(3)]
            model = gigactf.train(slides[0].image, slides[0].annotations)
            # Results are named after their images, so each needs a name of its own.
            images = [Path(s.image).replace(Path(s.image).with_stem(f"slide-{n}")) for n, s in enumerate(slides)]

        outcomes = model.label_all(images, arguments.out)

    for outcome in outcomes:
        print(outcome.error or f"{outcome.path}: {outcome.summary['blocks']} blocks in {outcome.summary['seconds']} s")
    print(f"Report: {arguments.out / 'report.html'}")
    raise SystemExit(any(outcome.error for outcome in outcomes))


if __name__ == "__main__":  # the workers of a LocalCluster import this file
    main()

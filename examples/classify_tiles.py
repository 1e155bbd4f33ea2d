"""Tell tiles apart by shape, with a hierarchy of edge parts.

    python examples/classify_tiles.py OUT
    python examples/classify_tiles.py OUT --train FOLDER --test FOLDER

A FOLDER has a folder of tiles for each class. With none it draws rings and crosses of the same colours.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import gigactf


def make_tiles(folder: Path, count: int, seed: int) -> Path:
    rng = np.random.default_rng(seed)
    for name in ("rings", "crosses"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            tile = Image.new("RGB", (128, 128), (235, 215, 225))
            pen = ImageDraw.Draw(tile)
            for x, y in rng.integers(14, 114, (6, 2)).tolist():
                if name == "rings":
                    pen.circle((x, y), 11, outline="indigo", width=3)
                else:
                    pen.line([(x - 14, y), (x + 14, y), (x, y), (x, y - 14), (x, y + 14)], "indigo", 3)
            tile.save(folder / name / f"{number}.png")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--train")
    parser.add_argument("--test")
    arguments = parser.parse_args()
    train, test, out = arguments.train, arguments.test, arguments.out
    if bool(train) != bool(test):
        parser.error("give both --train and --test, or neither")
    if not train:
        train, test = make_tiles(out / "inputs" / "train", 16, 0), make_tiles(out / "inputs" / "test", 8, 1)

    model = gigactf.train_tiles(train)
    print(f"Accuracy: {model.evaluate(test)['accuracy']:.1f}%")
    model.label_files(test, out)
    model.picture().save(out / "parts.png")
    print(f"The class of each tile is in {out / 'tiles.csv'}, and the parts are drawn in {out / 'parts.png'}")


if __name__ == "__main__":
    main()

"""Damaged files of shapes are read or refused in one line; nothing else is raised."""

import copy
import json
import random
import re

import pytest
from shapely import box

from gigactf.annotations import open_dataset
from gigactf.errors import LabelError
from gigactf.sources import open_image
from tests.annotations.helpers import feature, geotiff
from tests.annotations.test_containers import NAMED, kml, pack
from tests.annotations.test_other_tools import DSA, LABELME, ndpa, write_json
from tests.annotations.test_xml import OTHER, arc, asap, layers, square

ROUNDS = 150
VALUES = [
    None,
    True,
    0,
    -1,
    1e308,
    10**400,
    float("nan"),
    "",
    "12",
    "{",
    "\ud800",
    [],
    [[]],
    [1],
    [[1, 2]],
    {},
    {"z": []},
]
WORDS = ["", "0", "-1", "1e308", "nan", "inf", "1,2,3,4", ",", '"', " ", "\n", "x", "é", "9" * 400, "<a/>", "2", "5"]

QUPATH = [feature(box(0, 0, 9, 9), {"name": "a", "color": [1, 2, 3]}), feature(box(9, 9, 20, 20), "{'name': 'b'}")]
QUPATH[0]["geometry"]["plane"] = {"z": 0}


def write_text(path, content):
    path.write_text(content, "utf-8")
    return path


SAMPLES = {
    "labelme.json": lambda path: write_json(path, LABELME),
    "dsa.json": lambda path: write_json(path, [{"annotation": DSA}]),
    "qupath.json": lambda path: write_json(path, QUPATH),
    "a.ndpa": ndpa,
    "a.kml": lambda path: kml(path, NAMED),
    "a.csv": lambda path: write_text(path, "x,y,cover\n10,20,a\n30,40,b\n"),
    "asap.xml": lambda path: asap(path, "ab", ("Polygon", "a", square(0, 9)), ("Dot", "b", [(50, 50)])),
    "scope.xml": lambda path: layers(
        path, ("a", [('Type="0" NegativeROA="0"', arc(n, n + 120)[::14]) for n in (0, 120, 240)]), OTHER
    ),
    "a.zip": lambda path: pack(path, kml(path.with_suffix(".kml"), NAMED)),
}


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


def damage(name, data, rng):
    if name.endswith(".zip"):
        at = rng.randrange(len(data))
        return data[:at] + bytes([rng.randrange(256)]) + data[at + 1 :]
    if name.endswith(".json"):
        document = json.loads(data)
        holder, key = rng.choice(list(slots(document)) or [([0], 0)])
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice(VALUES))
        return json.dumps(document).encode()
    # A number, a value, a text or a whole element, so that most files still parse.
    content = data.decode()
    pattern = rng.choice([r"-?[\d.]+", r'(?<==")[^"]*', r"(?<=>)[^<]+", r"<(\w+)>.*?</\1>", r"[^<>]"])
    start, stop = rng.choice([match.span() for match in re.finditer(pattern, content)] or [(0, 1)])
    return (content[:start] + rng.choice(WORDS) + content[stop:]).encode()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_damage(tmp_path, name):
    image = open_image(geotiff(tmp_path / "image.tif"), pixel_size=5e-7)
    path, rng = SAMPLES[name](tmp_path / name), random.Random(name)
    open_dataset(image, path)
    whole = path.read_bytes()
    for _ in range(ROUNDS):
        path.write_bytes(damage(name, damage(name, whole, rng) if rng.random() < 0.3 else whole, rng))
        try:
            open_dataset(image, path)
        except LabelError as error:
            assert name in str(error) and "\n" not in str(error)

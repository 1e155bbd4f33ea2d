"""Options that several commands share. Their names are those of the Python API's arguments."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


class Numbers(click.ParamType):
    """Whole numbers in a form such as I/N."""

    def __init__(self, form: str, separator: str) -> None:
        self.name, self.separator = form, separator

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, ...]:
        parts = [part.strip() for part in value.split(self.separator)]
        if len(parts) != len(self.name.split(self.separator)) or not all(part.isdecimal() for part in parts):
            self.fail(f"{value!r} is not {self.name} in whole numbers", param, ctx)
        return tuple(map(int, parts))


def output(metavar: str, text: str) -> Decorator:
    return click.option("-o", "--output", required=True, metavar=metavar, help=text)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
layout = together(
    click.option("--mosaic", is_flag=True, help="Read a folder of GeoTIFFs as one image."),
    click.option("--bands", metavar="LIST", help="The bands that are the data, numbered from 1, such as 4,3,2."),
    click.option("--series", metavar="N", help="Which image of a file of several: its number from 0, or its name."),
    click.option("--nodata", metavar="VALUE", help="The value of pixels without data, or none. Overrides the file's."),
    click.option(
        "--stack", metavar="IMAGE", multiple=True, help="Add its bands, on the first image's grid. Repeatable."
    ),
    click.option("--cloud", metavar="BAND", help="The quality band that masks cloud: SCL, QA_PIXEL, NAME=1,2 or none."),
)
reading = together(
    layout,
    click.option("--pixel-size", metavar="SIZE", help="The image's, if it states none or a wrong one: 0.5um, 10m."),
)
naming = together(
    click.option("--classes", metavar="FILE", help='Names for the ids of masks, as JSON such as {"1": "tumour"}.'),
    click.option("--class-field", metavar="NAME", help="The attribute of a vector file that holds the class."),
)
efforts = click.Choice(["fast", "balanced", "thorough"])
descent = together(
    click.option("--effort", type=efforts, help="How much work goes to doubtful nodes.  [default: the model's]"),
    click.option("--exhaustive", is_flag=True, help="Evaluate every node. Slower, and the labels are the same."),
    click.option("--depth", type=int, metavar="T", help="End the tree at this level, for coarser labels sooner."),
)
running = together(
    click.option("--workers", type=int, metavar="N", help="Threads on this machine.  [default: all cores]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster: its address or scheduler file."),
)
cohort = together(
    click.option(
        "--part", type=Numbers("I/N", "/"), default="1/1", help="Take every Nth image from the Ith, for job arrays."
    ),
    click.option("--dry-run", is_flag=True, help="Print the tasks, memory, disk and files it would take, and stop."),
)

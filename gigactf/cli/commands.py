"""The subcommands. The file of each imports the heavy modules only when it runs."""

from importlib import import_module
from typing import Any

import click

from gigactf.errors import GigactfError
from gigactf.version import __version__

COMMANDS = (
    "demo",
    "info",
    "tissue",
    "train",
    "label",
    "index",
    "evaluate",
    "export",
    "measure",
    "change",
    "assess",
    "view",
    "annotate",
    "tiles",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"gigactf.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GigactfError as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from None
        except MemoryError:
            raise click.ClickException("out of memory; try again with fewer --workers") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def cli() -> None:
    """Label gigapixel slides and satellite mosaics, coarse to fine, with no GPU."""

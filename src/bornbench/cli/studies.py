"""The options of the commands that run a study."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from bornbench.cli.output import force_option

F = TypeVar("F", bound=Callable[..., Any])


device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"]),
    default="cpu",
    help="Where Born machines of a fixed ansatz train. cuda needs a GPU and the extra `cuda`.",
)


def study_options(name: str, default: bool = True) -> Callable[[F], F]:
    """Add `out`, `force`, `workers`, `store` and `scheduler`.

    Without `default`, `out` may be None.
    """
    options = [
        click.option(
            "--out",
            type=click.Path(path_type=Path),
            default=f"bornbench-{name}" if default else None,
            show_default=f"bornbench-{name}",
            help="The folder for the page, its tables and its pictures.",
        ),
        force_option,
        click.option(
            "--workers",
            type=click.IntRange(min=1),
            show_default="all cores",
            help="Processes to use. The numbers do not depend on it.",
        ),
        click.option(
            "--store",
            type=click.Path(file_okay=False, path_type=Path),
            help="A folder that keeps finished runs, so that the next call continues.",
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    ]

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate

"""The FILES argument and the options for reading them, which every command with data shares."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import bornbench as bb
from bornbench.cli.output import Listed
from bornbench.core.files import protect_inputs
from bornbench.markets.reading.options import DATE_ORDERS, DECIMAL_MARKS, KINDS, ReadOptions

if TYPE_CHECKING:
    from bornbench.markets.market import Market

_PARAMETERS = (
    click.argument("files", nargs=-1, type=click.Path(path_type=Path)),
    click.option("--series", type=Listed(), help="The series to use, as in EURUSD,GBPUSD."),
    click.option(
        "--kind",
        type=click.Choice(KINDS),
        default="prices",
        help="What the files hold. Rates may be negative, and are modelled as differences.",
    ),
    click.option("--column", type=Listed(), help="The price columns, by name or number."),
    click.option("--date-order", type=click.Choice(DATE_ORDERS), help="Settles 01/02/2024."),
    click.option("--decimal", type=click.Choice(DECIMAL_MARKS), help="Settles 1,234."),
    click.option("--sheet", help="The sheet of a workbook."),
    click.option("--separator", help="The field separator, in place of the one detected."),
    click.option("--encoding", help="The text encoding, in place of the one detected."),
)


class Source(NamedTuple):
    files: tuple[Path, ...]
    options: dict[str, Any]

    @property
    def series(self) -> tuple[str, ...] | None:
        return self.options["series"] or None

    def read(self) -> "Market":
        return bb.read_market(*self.files, **self.options)

    def protect(self, *tables: Path) -> None:
        """Guard against a page's tables, and against a page or picture that links to an input."""
        folders = {table.parent for table in tables}
        others = (
            f for folder in folders for end in ("html", "png") for f in folder.glob(f"*.{end}")
        )
        protect_inputs(self.files, *tables, *others)


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the files and the reading options, and pass them on as one argument, `source`."""

    @functools.wraps(command)
    def with_source(files: tuple[Path, ...], **arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in ReadOptions.__annotations__}
        given = [name for name, value in options.items() if value not in (None, "prices")]
        if not files and (unused := [name for name in given if name != "series"]):
            raise click.UsageError(f"--{unused[0].replace('_', '-')} is for files. Give some.")
        command(source=Source(files, options), **arguments)

    decorated: Callable[..., None] = with_source
    for parameter in reversed(_PARAMETERS):
        decorated = parameter(decorated)
    return decorated

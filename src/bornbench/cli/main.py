"""The `bornbench` command."""

import gc
import importlib
from typing import Any

import click

from bornbench.core.errors import BornbenchError

_COLLECTED_EVERY = 50_000  # Objects. At the usual 700, imports spend a fifth of their time on it.
_COMMANDS = (
    "benchmark",
    "compare",
    "portfolio",
    "reproduce",
    "train",
    "backtest",
    "sample",
    "export",
    "select",
)


class _Commands(click.Group):
    """Loads each command from the module of its name, and prints our errors on one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"bornbench.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(_COLLECTED_EVERY)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough.
        except (BornbenchError, OSError) as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from error


@click.group(cls=_Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="bornbench")
def main() -> None:
    """Train Born machines and Boltzmann machines on market data, and see which learns better."""

"""`bornbench export`."""

import json
from pathlib import Path

import click

import bornbench as bb
from bornbench.cli.output import force_option, json_option, tell
from bornbench.devices.export import FORMATS


@click.command("export")
@click.argument("model", type=click.Path(path_type=Path))
@click.option("--to", type=click.Choice(FORMATS), required=True, help="The format.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The file. Without it, the circuit goes to standard output.",
)
@force_option
@json_option
def command(model: Path, to: str, output: Path | None, force: bool, as_json: bool) -> None:
    """Write the circuit of a saved MODEL for Cirq, OpenQASM, Quil or IonQ."""
    text = bb.export_model(model, to, output, force=force)
    if as_json:
        row = {"format": to, "output": output, "circuit": text}
        tell(json.dumps({"results": [row]}, default=str), output)
    elif output is None:
        click.echo(text, nl=False)
    else:
        tell(f"Wrote the circuit to {output}.", output)

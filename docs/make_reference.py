"""Write reference.md from the docstrings: python docs/make_reference.py."""

import ast
import inspect
import re
from pathlib import Path

import attrs

import bornbench as bb

PAGE = Path(__file__).with_name("reference.md")
SECTIONS = {
    "data": "Prices and codes",
    "portfolios": "Portfolios",
    "subset_search": "Searching subsets",
    "core": "Distributions, circuits, protocols and errors",
    "models": "Models",
    "losses": "Losses",
    "optimizers": "Optimisers",
    "training": "Training",
    "metrics": "Metrics",
    "devices": "Devices and noise",
    "interop": "Other frameworks",
    "contenders": "Contenders and generators",
    "benchmarks": "Benchmarks",
    "commands": "Commands",
    "papers": "Reproductions",
    "studies": "Studies",
    "storage": "Storage",
    "plots": "Plots",
    "kernels": "Threads",
}
# These are not functions or classes, so they have no docstring.
OTHERS = {
    "ASPEN_GATES": "The `GateNoise` of the [preset](noise.md).",
    "ASPEN_READOUT": "The `ReadoutNoise` of the [preset](noise.md).",
    "NAMED": "The built-in contenders, by [their names](benchmark.md#contenders).",
    "Key": "An integer that seeds one use of randomness inside a model, loss or optimiser.",
    "Witness": "A function that gives one value for each atom of a `Table` or of `Samples`.",
    "protocols": "The module of all protocols, with the capabilities that `supports` asks about.",
    "tasks": "The [tasks](benchmark.md#tasks), which are listed below.",
    "Distribution": "A `Table` or `Samples`.",
}


def arguments(thing):
    """The signature without annotations. A default that has no short form shows as `...`."""
    parts = []
    for parameter in inspect.signature(thing).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parts):
            parts.append("*")
        part = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if parameter.default is not parameter.empty:
            shown = repr(parameter.default)
            brief = len(shown) < 50 and "<" not in shown and parameter.default is not attrs.NOTHING
            part += f"={shown if brief else '...'}"
        parts.append(part)
    return f"({', '.join(parts)})"


def entry(name, owner=bb, prefix=""):
    if name in OTHERS:
        return f"### `{name}`\n\n{OTHERS[name]}\n"
    thing = getattr(owner, name)
    if isinstance(thing, bb.Metric):
        return f"### `{prefix}{name}`\n\nThe [metric](benchmark.md#metrics) of that name.\n"
    if isinstance(thing, bb.Contender):
        named = next(k for k, contender in bb.contenders.NAMED.items() if contender is thing)
        return f"### `{name}`\n\n`{name}(data, seed=0)`\n\nThe contender `{named}`.\n"
    built_by_users = not inspect.isclass(thing) or (
        {"__init__", "__new__"} & vars(thing).keys() and not vars(thing).get("_is_protocol")
    )
    call = f"`{name}{arguments(thing)}`\n\n" if built_by_users else ""
    prose = re.split(r"\n\n>>>", inspect.cleandoc(thing.__doc__))[0]
    return f"### `{prefix}{name}`\n\n{call}{prose}\n"


def reference():
    stub = ast.parse(Path(bb.__file__).with_suffix(".pyi").read_text())
    names = {package: [] for package in SECTIONS}
    for line in stub.body:
        if line.module:
            names[line.module.partition(".")[0]] += [alias.name for alias in line.names]
    parts = [
        "# Reference\n\nEvery name in the `bornbench` namespace, from its docstring. "
        "[Extending](extending.md) covers\n`bornbench.testing`.\n"
    ]
    for package, title in SECTIONS.items():
        parts += [f"## {title}\n", *map(entry, sorted(names[package], key=str.lower))]
    for space in ("tasks", "contenders", "metrics"):
        owner = getattr(bb, space)
        parts += [f"## bb.{space}\n", *(entry(k, owner, f"{space}.") for k in dir(owner))]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")

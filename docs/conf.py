"""The settings of the site that `make docs` builds."""

import ast
import importlib
import inspect
import re
import typing
from pathlib import Path
from unittest import mock

import numpy.typing

import bornbench as bb

project = html_title = "bornbench"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3

default_role = "py:obj"
add_module_names = False
python_use_unqualified_type_names = True
autosummary_generate = False
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True

# The reference has a page for each of these packages, and for each public module.
TOPICS = {
    "data": "Prices and encodings",
    "core": "Distributions, circuits and errors",
    "models": "Models",
    "losses": "Losses",
    "optimizers": "Optimisers",
    "training": "Training",
    "metrics": "Statistics and risk",
    "contenders": "Ready-made models",
    "benchmarks": "Benchmarks and verdicts",
    "commands": "The commands as functions",
    "portfolios": "Portfolios",
    "subset_search": "Choosing assets",
    "devices": "Devices and noise",
    "interop": "Other frameworks",
    "papers": "Reproductions",
    "studies": "Studies",
    "storage": "Saving and loading",
    "plots": "Plots",
    "kernels": "Threads",
}
MODULES = ["tasks", "contenders", "metrics", "subset_search", "protocols", "testing"]


def imports(module):
    """The names that a module's stub or source imports, each with the module that defines it."""
    source = Path(module.__file__)
    source = stub if (stub := source.with_suffix(".pyi")).exists() else source
    lines = [k for k in ast.parse(source.read_text("utf-8")).body if isinstance(k, ast.ImportFrom)]
    return {
        name.name: f"{module.__name__}." * line.level + (line.module or "")
        for line in lines
        for name in line.names
    }


def page(title, module, names):
    homes, names = imports(module), sorted(names, key=str.lower)
    lines = [title, "=" * len(title), f"\n.. currentmodule:: {module.__name__}\n"]
    callables = [
        k for k in names if inspect.isroutine(thing := getattr(module, k)) or is_class(thing)
    ]
    lines += [".. autosummary::\n   :signatures: none\n", *(f"   {name}" for name in callables)]
    for name in names:
        if name not in callables:  # A constant's docstring is found only where it is defined.
            lines.append(
                f"\n.. autodata:: {homes.get(name, module.__name__)}.{name}\n   :no-value:"
            )
        elif is_class(getattr(module, name)):
            lines.append(f"\n.. autoclass:: {name}\n   :members:\n   :inherited-members:")
        else:
            lines.append(f"\n.. autofunction:: {name}")
    return "\n".join(lines) + "\n"


def is_class(thing):
    return isinstance(thing, type) and thing.__module__.startswith("bornbench")


def import_for_display():
    """ArrayLike would show as a dozen types, and attrs drops a cached property's docstring."""
    for library in ("attrs", "cirq", "cirq_ionq", "numba", "pandas", "scipy.stats"):
        importlib.import_module(library)
    short = typing.NewType("ArrayLike", object)
    with (
        mock.patch.object(numpy.typing, "ArrayLike", short),
        mock.patch("functools.cached_property", property),
    ):
        for module in (bb, *(getattr(bb, name) for name in MODULES)):
            inspect.getmembers(module)


def write_reference(app):
    topics = {package: [] for package in TOPICS}
    for name, home in imports(bb).items():
        if name not in MODULES:
            topics[home.split(".")[1]].append(name)
    pages = [(TOPICS[package], bb, names) for package, names in topics.items()]
    for name in MODULES:
        module = getattr(bb, name)
        own = [k for k in module.__all__ if getattr(module, k) is not getattr(bb, k, None)]
        pages.append((f"bb.{name}", module, [k for k in own if k != "strategies"]))
    (folder := app.srcdir / "api").mkdir(exist_ok=True)
    for number, (title, module, names) in enumerate(pages):
        stem = "-".join(title.lower().replace(",", "").split())
        (folder / f"{number:02}-{stem}.rst").write_text(page(title, module, names), "utf-8")


def is_skipped(app, what, name, member, skip, options):
    """Leave out what a class inherits from pandas, Cirq or Python, and a tuple's fields."""
    home = getattr(getattr(member, "fget", member), "__module__", None) or "bornbench"
    return skip or not home.startswith("bornbench") or str(member.__doc__).startswith("Alias for")


def with_computed_defaults(app, what, name, thing, options, signature, returned):
    return signature and signature.replace("NOTHING", "..."), returned


def with_root_files(app, name, source):
    """The README and the changelog lie outside docs/, so their links need mending."""
    if file := {"index": "README.md", "changelog": "CHANGELOG.md"}.get(name):
        app.env.note_dependency(path := app.srcdir.parent / file)
        text = path.read_text("utf-8").replace("](src/", "](../src/").replace("](docs/", "](")
        source[0] = f"{text}\n{source[0]}"
    source[0] = re.sub(r"\]\((\.\./)?CHANGELOG.md", "](changelog.md", source[0])


def setup(app):
    app.connect("source-read", with_root_files)
    import_for_display()
    app.connect("builder-inited", write_reference)
    app.connect("autodoc-process-signature", with_computed_defaults)
    app.connect("autodoc-skip-member", is_skipped)

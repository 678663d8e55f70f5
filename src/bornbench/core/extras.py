"""Importing optional dependencies."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from bornbench.core.errors import UnsupportedError


def load_extra(module: str, extra: str | None = None) -> Any:
    """Import an optional module, or raise an error that names the extra to install."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnsupportedError(
            f"This needs {package}: pip install 'bornbench[{extra or package}]'."
        ) from error


def load_torch() -> Any:
    """Import torch, or raise an error that says how to install it."""
    return load_extra("torch")


@contextlib.contextmanager
def serial_torch() -> Iterator[None]:
    """Run torch on one thread, so that sums round alike everywhere.

    Small networks gain nothing from more.
    """
    torch = load_torch()
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)

"""Libraries that only an extra installs."""

import contextlib
from collections.abc import Iterator
from typing import Any

from bornbench.core.errors import UnsupportedError


def load_torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise UnsupportedError("This needs torch: pip install 'bornbench[torch]'.") from error
    return torch


@contextlib.contextmanager
def serial_torch() -> Iterator[None]:
    """One thread, so that sums round alike everywhere. Small networks gain nothing from more."""
    torch = load_torch()
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)

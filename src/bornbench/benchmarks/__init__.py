"""Tasks, the benchmark that crosses them with contenders, and its verdict."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["tasks"])

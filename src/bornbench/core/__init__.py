"""The values and protocols that every other package shares."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["protocols"])

"""The methods of `search`. Pass an instance as its `method` to change the settings."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

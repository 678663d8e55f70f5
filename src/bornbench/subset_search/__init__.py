"""The search for the subset of least cost. Its methods are values, whose settings can change."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

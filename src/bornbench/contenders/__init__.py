"""Contenders: ready-made recipes that train a model on any data, and wrappers for them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

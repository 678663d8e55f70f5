"""The metrics that a benchmark can report, each a `Metric`.

A metric that a model or a task cannot give is NaN in the results.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

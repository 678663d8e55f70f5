"""A function and its settings as bytes for a worker."""

import functools
import io
import sys
from collections.abc import Iterable
from typing import Any

import cloudpickle

from bornbench.core.errors import UnsupportedError

_CACHED = type(functools.cache(abs))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        # A cached function would go by its name, and a worker has no copy of the script.
        if type(item) is _CACHED and item.__module__ == "__main__":
            return _cached, (item.__wrapped__, item.cache_parameters())
        return super().reducer_override(item)


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def pickled(value: object, modules: Iterable[str]) -> bytes:
    """Pickle a value for a worker, together with the code of `modules`."""
    theirs = cloudpickle.list_registry_pickle_by_value()
    sent = [sys.modules[name] for name in modules if name in sys.modules and name not in theirs]
    for module in sent:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()
    except Exception as error:
        reason = error
    finally:
        for module in sent:
            cloudpickle.unregister_pickle_by_value(module)
    if sent:  # Such a module may hold a lock or a file, which the worker's own import makes anew.
        return pickled(value, ())
    raise UnsupportedError(
        f"The function or its settings cannot be sent to another process ({reason}). Use workers=1."
    ) from reason

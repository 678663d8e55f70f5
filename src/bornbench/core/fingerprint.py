"""A digest of a value's content, the same in every process."""

import functools
import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np


def init_fields(value: Any) -> dict[str, Any]:
    """The arguments that build an attrs value again."""
    fields = attrs.fields(type(value))
    return {field.alias: getattr(value, field.name) for field in fields if field.init}


def added_field(before: Callable[[Any], object]) -> dict[str, object]:
    """Mark an attrs field that was added after values of its class had been saved.

    While the field equals `before(value)` it is left out of the fingerprint, so older fingerprints
    stay valid.
    """
    return {"before": before}


def _identifying_values(value: Any) -> list[Any]:
    kind: type = type(value)
    pairs = ((getattr(value, name), before) for name, before in _identifying_fields(kind))
    return [part for part, before in pairs if not (before and np.array_equal(part, before(value)))]


@functools.lru_cache(maxsize=256)
def _identifying_fields(kind: Any) -> list[tuple[str, Any]]:
    return [(f.name, f.metadata.get("before")) for f in attrs.fields(kind) if f.init and f.eq]


def public_name(thing: Any) -> str:
    """Name a function, or an object's class. An object's state could hold secrets, or change."""
    return str(getattr(thing, "__qualname__", type(thing).__qualname__))


def _is_foreign(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return bool(item.dtype.hasobject)
    plain = item is None or type(item) in (str, bytes, bool, int, float, complex, tuple, list, dict)
    return not (plain or type(item).__module__.startswith("bornbench."))


def fingerprint(value: object, foreign: list[object] | None = None) -> str:
    """Hash a value by its content, in the same way in every process.

    It reads attrs values, arrays, containers and scalars. Anything else counts only by its name.

    Args:
        value: What to hash.
        foreign: A list that collects the functions, objects and classes from outside bornbench,
            which the hash does not fully identify.

    >>> fingerprint((1, np.zeros(2))) == fingerprint((1.0, np.zeros(2))) != fingerprint((1, 0))
    True
    """
    digest = hashlib.sha256()

    def feed(item: Any) -> None:
        if type(item) in (int, str):  # Most of a circuit.
            digest.update(f"{item!r};".encode())
            return
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and item.is_integer():
            item = int(item)
        if item is None or isinstance(item, str | bytes | bool | int | float | complex):
            digest.update(f"{item!r};".encode())
        elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
            feed((item.dtype.str, item.shape))
            digest.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
        elif isinstance(item, tuple | list):
            digest.update(f"[{len(item)}".encode())
            for part in item:
                feed(part)
        elif isinstance(item, Mapping):
            feed(("mapping", *item.items()))
        elif attrs.has(type(item)):
            feed((type(item).__qualname__, *_identifying_values(item)))
        else:
            feed(public_name(item))
        if foreign is not None and _is_foreign(item):
            foreign.append(item)

    feed(value)
    return digest.hexdigest()[:32]

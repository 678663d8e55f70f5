"""Refusing cells that draw from a generator which they share."""

import contextlib
import copy
import random
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bornbench.core.errors import InputError
from bornbench.core.fingerprint import fingerprint
from bornbench.dependencies.values import GLOBAL_GENERATORS

# A cell that draws more passes as seeded. Its numbers are still its own, from fresh entropy.
_BYTES_SEARCHED = 2**23


@contextlib.contextmanager
def no_shared_draws(held: Sequence[Any]) -> Iterator[None]:
    """Each worker and each resumed study would repeat such a generator's numbers.

    A block that seeds the generator first is fine: its end then lies off the stream that it found.
    """
    # In another thread, the process's own generators also serve other work.
    in_main = threading.current_thread() is threading.main_thread()
    generators = [*held, *(GLOBAL_GENERATORS if in_main else ())]
    saved = list(map(_state, generators))
    starts = list(map(_scrambled, generators))
    try:
        yield
        for generator, start in zip(generators, starts, strict=True):
            if _moved(_state(generator), start) and _continues(generator, start):
                raise InputError(
                    "The cell draws from a global random generator, so cells could repeat each "
                    "other's numbers. Make the seed a setting, as in {'seed': range(5)}, and draw "
                    "from numpy.random.default_rng(seed)."
                )
    finally:
        for generator, state in zip(generators, saved, strict=True):
            _restore(generator, state)


def _state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    legacy = isinstance(generator, np.random.RandomState)
    return generator.get_state(legacy=False) if legacy else generator.bit_generator.state


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if isinstance(generator, random.Random) else generator.set_state)(state)


def _scrambled(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        _restore(generator, type(generator.bit_generator)().state)
    else:
        generator.seed(random.SystemRandom().getrandbits(32))
    return _state(generator)


def _moved(state: Any, start: Any) -> bool:
    return fingerprint(state) != fingerprint(start) if isinstance(state, dict) else state != start


def _continues(generator: Any, start: Any) -> bool:
    earlier = copy.deepcopy(generator)
    _restore(earlier, start)
    draw = "randbytes" if isinstance(generator, random.Random) else "bytes"
    return getattr(generator, draw)(12)[4:] in getattr(earlier, draw)(_BYTES_SEARCHED)

"""The one way in which kernels are compiled."""

import contextlib
import functools
import gc
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Reordering lets sums vectorise. NaN and infinity keep their meaning, so callers see them.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}
_INLINED: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
_BORROWING: dict[str, Any] = {**_INLINED, "_nrt": False}


def kernel(function: F) -> F:
    """Compile a serial loop on its first call, and keep the machine code on disk."""
    # numba's cache watches only the kernel's own file, but it is filed under this name.
    function.__qualname__ += "_" + _digest_of_imports(function.__module__)
    compiled = numba.njit(**_OPTIONS)(function)
    # numba raises when no directory is writeable; the kernel then compiles in each process.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
        _compile_in_turn(compiled)
    return cast("F", compiled)


def inline(function: F) -> F:
    """Compile a small helper that only kernels call, to be inlined into their loops."""
    return cast("F", numba.njit(**_INLINED)(function))


def borrowing(function: F) -> F:
    """Like `inline`, for a helper that neither allocates nor returns an array.

    It skips the atomic reference counts that each array argument otherwise costs.
    """
    return cast("F", numba.njit(**_BORROWING)(function))


def _compile_in_turn(compiled: Any) -> None:
    """Processes that need a kernel at once wait for the first to compile it, and then load it."""
    compile_or_load = compiled.compile
    lock = Path(compiled.stats.cache_path, f"{compiled.py_func.__qualname__}.lock")

    def in_turn(signature: Any) -> Any:
        # numba's own lock comes first, or two threads could take the two in opposite orders.
        with global_compiler_lock, contextlib.ExitStack() as held:
            if gc.isenabled():  # The compiler makes millions of objects, and little garbage.
                gc.disable()
                held.callback(gc.enable)
            with contextlib.suppress(ImportError, OSError):  # Without locks, each compiles.
                import fcntl

                fcntl.flock(held.enter_context(lock.open("a")), fcntl.LOCK_EX)
            try:
                return compile_or_load(signature)
            except (EOFError, pickle.UnpicklingError):  # A full disk has cut the cache short.
                compiled._cache.flush()
                return compile_or_load(signature)

    compiled.compile = in_turn


@functools.cache
def _digest_of_imports(module: str) -> str:
    """A digest of the kernel modules that this one imports from, directly or not."""
    homes = {str(getattr(item, "__module__", "")) for item in vars(sys.modules[module]).values()}
    digest = hashlib.sha256()
    for home in sorted(homes - {module}):
        if home.startswith(f"{__package__}."):
            digest.update(
                (inspect.getsource(sys.modules[home]) + _digest_of_imports(home)).encode()
            )
    return digest.hexdigest()[:8]

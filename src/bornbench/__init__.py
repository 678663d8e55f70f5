"""Quantum circuit Born machines against Boltzmann machines, on market data."""

import lazy_loader

# The public names are listed in __init__.pyi, and each loads when it is first used.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__:
        return _load(name)
    import difflib

    close = difflib.get_close_matches(name.lower(), {known.lower() for known in __all__}, 1)
    close += [known for known in __all__ if known.startswith(f"{name}_")]
    meant = " or ".join(known for known in __all__ if known.lower() in close)
    hint = f" Did you mean {meant}?" if meant else ""
    # With `name`, Python would add a guess of its own, which minds the case.
    raise AttributeError(
        f"bornbench has no attribute {name!r}.{hint}", name=None if meant else name
    )

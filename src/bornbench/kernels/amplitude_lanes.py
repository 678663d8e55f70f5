"""One register of amplitudes, with the permutations and signs that Pauli products need.

The compiler cannot vectorise a loop whose partners lie less than a register apart. With these it
has no need to, and the loops compile faster too.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import codegen, config

from bornbench.kernels.simd import Vector, primitive, shuffle, spread, vectors_of

# The features that numba compiles for, and under which it files the machine code.
_chosen = config.CPU_FEATURES  # type: ignore[attr-defined]
_features = codegen.get_host_cpu_features() if _chosen is None else _chosen  # type: ignore[no-untyped-call]
WIDTH = 8 if "+avx512f" in _features else 4

load, store, splat = vectors_of(WIDTH)

_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_LANES: Any = Vector(types.float64, WIDTH)
_BY_MASK = _LANES(_LANES, types.int64)


@primitive
def flipped(_: Any, lanes: Any, mask: Any) -> Any:
    """Lane k takes the value of lane k ^ mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = args[0]
        for bit in range(WIDTH.bit_length() - 1):
            wanted = builder.trunc(builder.lshr(args[1], args[1].type(bit)), ir.IntType(1))
            swapped = shuffle(builder, result, [lane ^ 1 << bit for lane in range(WIDTH)])
            result = builder.select(spread(builder, wanted, WIDTH), swapped, result)
        return result

    return _BY_MASK, emit


@primitive
def negated(_: Any, lanes: Any, bits: Any) -> Any:
    """All lanes change sign if an odd number of the bits is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sign = builder.shl(builder.ctpop(args[1]), args[1].type(63))
        return _with_signs(builder, args[0], spread(builder, sign, WIDTH))

    return _BY_MASK, emit


@primitive
def alternated(_: Any, lanes: Any, mask: Any) -> Any:
    """Lane k changes sign if k & mask has an odd number of bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = _WORDS(list(range(WIDTH)))
        shared = parity = builder.and_(places, spread(builder, args[1], WIDTH))
        for bit in range(1, WIDTH.bit_length() - 1):
            parity = builder.xor(parity, builder.lshr(shared, _WORDS([bit] * WIDTH)))
        return _with_signs(builder, args[0], builder.shl(parity, _WORDS([63] * WIDTH)))

    return _BY_MASK, emit


def _with_signs(builder: Any, lanes: Any, signs: Any) -> Any:
    return builder.bitcast(builder.xor(builder.bitcast(lanes, _WORDS), signs), lanes.type)

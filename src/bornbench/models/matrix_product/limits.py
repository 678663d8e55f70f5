"""How large a contraction may be."""

from bornbench.core.errors import TooLargeError, format_bytes

MAX_BOND = 512
"""The largest bond dimension of a `Contraction`."""
_MAX_ENTRIES = 2**26  # Of all sites together, at 16 bytes each.


def require_bond(bond: int) -> None:
    """Refuse a contraction whose bond dimension is above `MAX_BOND`."""
    if bond > MAX_BOND:
        needed = f"{bond:,}" if bond < 2**20 else f"2^{bond.bit_length() - 1}"
        raise TooLargeError(
            f"Contracting this circuit exactly needs a bond of {needed}; the limit is {MAX_BOND}. "
            "Use fewer layers or a sparser graph, or StateVector for up to 28 qubits. "
            "CountChain runs any cardinality_ansatz, and MomentMatching trains commuting gates."
        )


def require_entries(entries: int) -> None:
    """Refuse a contraction whose tensors would take too much memory."""
    if entries > _MAX_ENTRIES:
        raise TooLargeError(
            f"Contracting this circuit exactly needs {format_bytes(16 * entries)}; the limit is "
            f"{format_bytes(16 * _MAX_ENTRIES)}. Use fewer layers or fewer qubits."
        )

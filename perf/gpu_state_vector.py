"""Check and time the state vector on a GPU: python -m perf.gpu_state_vector [PART...].

It needs the extra `cuda`. The part `states` also needs cuquantum-python, and `gradients` needs JAX
with CUDA.
"""

import functools
import os
import sys

import cirq
import numpy as np

import bornbench as bb
from perf.cases.state_vector import rings, scattered
from perf.measure import timed

CIRCUITS = {
    "5 layers": scattered,
    "20 layers": functools.partial(scattered, layers=20),
    "ion trap": bb.ion_trap_ansatz,
    "CNOT rings": rings,
}
COMPLEX = {"double": np.complex128, "single": np.complex64}


def best(work):
    work()
    return min(timed(work)[0] for _ in range(3))


def fx_rows(n):
    returns = bb.log_returns(bb.fx_prices())
    return bb.fit_code(returns, n // 4).encode(returns)


def accuracy():
    print("| Circuit | Loss | Precision | Error against the CPU, at 24 qubits |\n|---|---|---|--:|")
    data = fx_rows(24)
    for name, ansatz in CIRCUITS.items():
        for loss in (None, bb.Mmd(), bb.Sinkhorn(tolerance=1e-11)):

            def answer(loss=loss, ansatz=ansatz, **options):
                model = bb.StateVector(ansatz(24), **options)
                objective = bb.Divergence(model, data, loss) if loss else bb.Likelihood(model, data)
                return np.hstack(bb.value_and_grad(objective, model.init(0)))

            expected = answer()
            for precision in COMPLEX:
                # A table in single precision does not sum to 1 within that tolerance.
                own = (
                    bb.Sinkhorn(tolerance=1e-5)
                    if precision == "single" and isinstance(loss, bb.Sinkhorn)
                    else loss
                )
                error = abs(answer(own, device="cuda", precision=precision) - expected).max()
                kind = type(loss).__name__ if loss else "Likelihood"
                print(f"| {name} | {kind} | {precision} | {error / abs(expected).max():.1e} |")


def fused(circuit, params, width):
    """Matrices on up to `width` qubits, each with all the gates that can join it."""
    qubits = cirq.LineQubit.range(circuit.n_qubits)
    waiting = list(bb.to_cirq(circuit, params, qubits=qubits).all_operations())
    while waiting:
        group, held, blocked, later = [], set(), set(), []
        for gate in waiting:
            if blocked.isdisjoint(gate.qubits) and len(held.union(gate.qubits)) <= width:
                group.append(gate)
                held.update(gate.qubits)
            else:
                later.append(gate)
                blocked.update(gate.qubits)
        waiting, order = later, sorted(held)
        # cuStateVec counts bits from the least significant, in a matrix as in the state.
        yield cirq.Circuit(group).unitary(order), [circuit.n_qubits - 1 - q.x for q in order[::-1]]


def custatevec(circuit, params, width, precision):
    """The gates are fused only once, which training could not do."""
    import cupy
    from cuquantum import ComputeType, cudaDataType
    from cuquantum.bindings import custatevec as library

    n, dtype, handle = circuit.n_qubits, COMPLEX[precision], library.create()
    kind = cudaDataType.CUDA_C_64F if precision == "double" else cudaDataType.CUDA_C_32F
    gates = [(cupy.asarray(m, dtype, "C"), bits) for m, bits in fused(circuit, params, width)]
    state, room = cupy.empty(2**n, dtype), cupy.empty(2**26, np.uint8)

    def run():
        state.fill(0)
        state[0] = 1
        for matrix, bits in gates:
            library.apply_matrix(
                *(handle, state.data.ptr, kind, n, matrix.data.ptr, kind, library.MatrixLayout.ROW),
                *(
                    0,
                    bits,
                    len(bits),
                    0,
                    0,
                    0,
                    ComputeType.COMPUTE_DEFAULT,
                    room.data.ptr,
                    room.size,
                ),
            )
        return abs(state[:64].get()) ** 2

    return run


def states():
    print("| Circuit | Qubits | Precision | Ours, ms | cuStateVec, ms | Ratio |")
    print("|---|--:|---|--:|--:|--:|")
    for name, ansatz in CIRCUITS.items():
        for n in (24, 26, 28):
            for precision in COMPLEX:
                model = bb.StateVector(ansatz(n), device="cuda", precision=precision)
                params = model.init(0)

                def ours(model=model, params=params):
                    return model.run(params, None, 0, False).distribution.weights_at(np.arange(64))

                times = []
                for width in (2, 3, 4, 5):
                    peer = custatevec(model.circuit, params, width, precision)
                    assert abs(peer() - ours()).sum() < 1e-2 * ours().sum()
                    times.append(best(peer))
                mine, theirs = 1e3 * best(ours), 1e3 * min(times)
                print(
                    f"| {name} | {n} | {precision} | {mine:.3g} | {theirs:.3g} |",
                    f"{theirs / mine:.2g}x |",
                )


def jax_gradient(circuit, data):
    """A real state, with one sign for each layer of CZ, and layers that are computed again."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    n, rows = circuit.n_qubits, data.support
    edges = {gate.qubits for gate in circuit.gates if isinstance(gate, bb.Fixed)}

    @jax.checkpoint
    def layer(state, angles):
        index = jnp.arange(2**n, dtype=jnp.int32)
        state *= 1 - 2 * (sum(index >> n - 1 - a & index >> n - 1 - b for a, b in edges) & 1)
        for qubit in range(n):
            cos, sin = jnp.cos(angles[qubit] / 2), jnp.sin(angles[qubit] / 2)
            zero, one = state.reshape(2**qubit, 2, -1).swapaxes(0, 1)
            state = jnp.stack([cos * zero - sin * one, sin * zero + cos * one], 1).ravel()
        return state, None

    @jax.jit
    @jax.grad
    def gradient(params):
        state, _ = jax.lax.scan(layer, jnp.zeros(2**n).at[0].set(1), params.reshape(-1, n))
        return -rows.weights @ jnp.log(state[rows.indices] ** 2)

    return lambda params: np.asarray(gradient(params))


def gradients():
    print("| Qubits | Our gradient of 5 layers, ms | JAX, ms | Ratio |\n|--:|--:|--:|--:|")
    for n in (20, 24, 28):
        model = bb.StateVector(scattered(n), device="cuda")
        ours = functools.partial(bb.value_and_grad, bb.Likelihood(model, fx_rows(n)), model.init(0))
        mine = 1e3 * best(ours)
        peer = functools.partial(jax_gradient(model.circuit, fx_rows(n)), model.init(0))
        try:
            np.testing.assert_allclose(ours()[1], peer(), rtol=1e-6, atol=1e-6)
        except RuntimeError as error:  # JAX keeps a state for each gate of a layer.
            print(f"| {n} | {mine:.3g} | {str(error)[:40]} | |")
            continue
        theirs = 1e3 * best(peer)
        print(f"| {n} | {mine:.3g} | {theirs:.3g} | {theirs / mine:.3g}x |")


def training():
    model = bb.StateVector(bb.lattice_ansatz(bb.aspen(28), 10), device="cuda")
    seconds, _ = timed(lambda: bb.fit(bb.Likelihood(model, fx_rows(28)), bb.Adam(), 300))
    print(f"300 steps of 10 layers at 28 qubits: {seconds:.3g} s")
    model = bb.StateVector(bb.lattice_ansatz(bb.aspen(32), 5), device="cuda")
    objective = bb.Likelihood(model, fx_rows(32))
    seconds = best(lambda: bb.value_and_grad(objective, model.init(0)))
    print(f"A gradient of 5 layers at 32 qubits: {seconds:.3g} s")


if __name__ == "__main__":
    # The peers keep the memory that they take, so they come last.
    parts = {part.__name__: part for part in (accuracy, training, states, gradients)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()

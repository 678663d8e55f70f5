"""Time the samplers on the GPU against one core, transfers included: python -m perf.gpu."""

import functools

import attrs
import numpy as np
from numba import cuda

import bornbench as bb
from perf.measure import timed

READS = 100_000, 5000, 250
SAMPLERS = {
    "`Sqa()`": bb.Sqa(),
    '`Sqa(method="plain")`': bb.Sqa(method="plain"),
    "`Gibbs(burn_in=1000)`": bb.Gibbs(burn_in=1000),
}


def sampling(sampler, device):
    machine = bb.rbm(64, 64, attrs.evolve(sampler, device=device))
    params = np.random.default_rng(0).normal(0, 0.3, machine.n_params)
    return functools.partial(bb.Fitted(machine, params).sample, seed=0)


def row(name, sampler, reads):
    on_gpu, on_cpu = sampling(sampler, "cuda"), sampling(sampler, "cpu")
    first, theirs = timed(lambda: on_gpu(reads))
    gpu = min(timed(lambda: on_gpu(reads))[0] for _ in range(3))
    with bb.threads(1):
        on_cpu(1)
        cpu, ours = timed(lambda: on_cpu(reads))
    equal = (ours.bits == theirs.bits).all(axis=1).mean()
    times = " | ".join(f"{seconds:.3g} s" for seconds in (cpu, gpu, first))
    return f"| {name} | {reads:,} | {times} | {cpu / gpu:.1f}x | {equal:.3%} |"


if __name__ == "__main__":
    rows = [row(name, sampler, reads) for name, sampler in SAMPLERS.items() for reads in READS]
    print(f"An RBM with 64 + 64 units, on {cuda.get_current_device().name}\n")
    print("| Sampler | Rows | One core | GPU | First GPU call | Ratio | Equal rows |")
    print("|---|--:|--:|--:|--:|--:|--:|", *rows, sep="\n")

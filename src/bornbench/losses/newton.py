"""Entropic transport where Sinkhorn's iterations stall or overflow.

This is damped Newton on the semi-dual, <q, log b> - <p, log K b>, wholly in logarithms. Its Hessian
is a graph Laplacian, which conjugate gradients invert with nothing but products by K.
"""

import math
from typing import NamedTuple

import numpy as np

from bornbench.core.distributions import Distribution, Samples
from bornbench.core.values import Floats
from bornbench.losses.geometry import transport_geometry
from bornbench.losses.pairwise import Pairwise

_EASY_RATE = 12  # Beyond it, epsilon is halved in stages, each starting from the last.
_MAX_CONJUGATE_STEPS = 500


def newton(
    p: Distribution,
    q: Samples,
    log_b: Floats,
    rate: float,
    cost: Pairwise | None,
    tolerance: float,
    limit: int,
) -> tuple[float, Floats, Floats]:
    """The error of the marginal, log b and log K b, after about `limit` passes at most."""
    log_q = np.log(q.weights)
    halvings = math.ceil(math.log2(rate / 2)) if rate > _EASY_RATE else 0
    log_b = log_q if halvings else log_b
    # Impossible outcomes have infinite logarithms, and a step that overflows is rejected.
    with np.errstate(all="ignore"):
        for stage in range(halvings, -1, -1):
            problem = _SemiDual(p, q, rate / 2**stage, cost, limit)
            point, limit = problem.maximise(log_b, tolerance), problem.passes_left
            log_b = 2 * point.log_b - log_q
    return point.error, point.log_b, point.log_sums


class _Point(NamedTuple):
    log_b: Floats
    log_sums: Floats
    log_marginal: Floats
    value: float
    error: float


class _SemiDual:
    def __init__(
        self, p: Distribution, q: Samples, rate: float, cost: Pairwise | None, passes: int
    ) -> None:
        self.p, self.q, self.passes_left = p.weights, q.weights, passes
        self.log_p, self.log_q = np.log(p.weights), np.log(q.weights)
        self.forward = transport_geometry(p, q, rate, cost).log_apply
        self.back = transport_geometry(q, p, rate, cost).log_apply
        self.back_squared = transport_geometry(q, p, 2 * rate, cost).log_apply

    def maximise(self, log_b: Floats, tolerance: float) -> _Point:
        point, damping = self.at(log_b), 1.0
        while point.error > tolerance and self.passes_left > 0:
            # Sinkhorn's own step always gains, and it corrects rare outcomes at once.
            point = self.at(point.log_b + self.log_q - point.log_marginal)
            if point.error <= tolerance:
                break
            step = self.step(point, damping * point.error, max(tolerance / 2, point.error / 10))
            trial = self.at(point.log_b + step)
            rounding = 1e-14 * (1 + self.p @ np.abs(point.log_sums))
            gain = trial.value - point.value
            if gain > rounding or (gain > -rounding and trial.error < point.error):
                point, damping = trial, max(damping / 3, 1e-8)
            else:
                damping = min(damping * 6, 1e8)
        return point

    def at(self, log_b: Floats) -> _Point:
        self.passes_left -= 1
        log_b = log_b - log_b.max()
        log_sums = self.forward(log_b)
        log_marginal = log_b + self.back(self.log_p - log_sums)
        value, error = self.q @ log_b - self.p @ log_sums, np.abs(np.exp(log_marginal) - self.q)
        return _Point(log_b, log_sums, log_marginal, float(value), float(error.sum()))

    def step(self, point: _Point, damping: float, goal: float) -> Floats:
        """Solve the damped Newton system until the L1 norm of its residual is below `goal`."""
        log_b, log_sums = point.log_b, point.log_sums
        marginal, log_shares = np.exp(point.log_marginal), self.log_p - 2 * log_sums
        ridge = damping * self.q
        diagonal = (marginal - np.exp(2 * log_b + self.back_squared(log_shares))).clip(0) + ridge

        def curvature(direction: Floats) -> Floats:
            # The Laplacian ignores a constant, and a positive vector has a logarithm.
            raised = direction - direction.min() + 1e-200
            moved = self.back(log_shares + self.forward(log_b + np.log(raised)))
            return np.asarray(marginal * raised - np.exp(log_b + moved) + ridge * direction)

        residual = self.q - marginal
        step, direction, previous = np.zeros(len(log_b)), np.zeros(len(log_b)), 1.0
        for _ in range(min(_MAX_CONJUGATE_STEPS, self.passes_left)):
            self.passes_left -= 1
            scaled = residual / diagonal
            size = residual @ scaled
            direction, previous = scaled + size / previous * direction, size
            bent = curvature(direction)
            length = size / (direction @ bent)
            if not length > 0:
                break
            step, residual = step + length * direction, residual - length * bent
            if np.abs(residual).sum() < goal:
                break
        return step

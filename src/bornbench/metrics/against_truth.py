"""Metrics for a task whose true distribution is known."""

import math
from typing import NamedTuple

import numpy as np

from bornbench.core.distributions import Samples, Table
from bornbench.core.errors import TooLargeError, UnsupportedError
from bornbench.core.keys import root_key, seed_for
from bornbench.core.protocols import Law
from bornbench.core.values import Floats
from bornbench.metrics.against_held_out import held_out
from bornbench.metrics.generalisation import Generalisation, generalisation_among
from bornbench.metrics.metric import ENUMERATED_BITS, Instance, Judged, Metric

_DRAWS_A_STRING = 100
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_A_PART = 20_000, 20_000_000, 1_000_000
_FEWEST_A_VALID_STRING = 5
_QBAS_READS = 25_000


class Estimate(NamedTuple):
    """A model's table twice: exact, or from two independent halves of its `draws`."""

    first: Floats
    second: Floats
    draws: float = math.inf

    @property
    def weights(self) -> Floats:
        return (self.first + self.second) / 2

    def logs(self, at: Samples) -> Floats:
        """Half a draw more takes the bias out of the logarithm of a count."""
        shares = self.weights[at.indices]
        with np.errstate(divide="ignore"):
            return np.log((shares + (shares > 0) / (2 * self.draws)) / (1 + 0.5 / self.draws))


def estimate(generator: Judged, instance: Instance, seed: int) -> Estimate:
    try:
        return Estimate(weights := generator.table().weights, weights)
    except (UnsupportedError, TooLargeError):
        n_bits = instance.training.n_bits
        draws = min(max(_DRAWS_A_STRING << n_bits, _FEWEST_DRAWS), _MOST_DRAWS)
        if n_bits > ENUMERATED_BITS or draws < _FEWEST_A_VALID_STRING * _valid_strings(instance):
            raise
    parts, halves = 2 * -(-draws // (2 * _DRAWS_A_PART)), np.zeros((2, 2**n_bits))
    for part in range(parts):
        rows = generator.trained.generator.sample(
            draws // parts, seed=seed_for(root_key(seed), part)
        )
        halves[part % 2] += rows.table().weights * (2 / parts)
    return Estimate(halves[0], halves[1], draws)


def clipped_kl(rows: Samples, true_logs: Floats, model_logs: Floats) -> float:
    """The clip is that of `Kl`, and lower where even the uniform law would come near it."""
    clip = min(math.log(1e-9), math.log(1e-3) - rows.n_bits * math.log(2))
    return rows.mean(true_logs - np.maximum(model_logs, clip))


def _distances(generator: Judged, instance: Instance, seed: int) -> dict[str, float]:
    """Both are means under the truth: over its table, or else over the held-out rows."""
    truth = _truth(instance)
    rows = truth.support if isinstance(truth, Table) else held_out(instance)
    true_logs = truth.log_prob(rows)
    if isinstance(truth, Table):
        law = estimate(generator, instance, seed)
        logs, gaps = law.logs(rows), rows.weights - np.array([h[rows.indices] for h in law[:2]])
        # One half picks the strings that the model misses, so that noise in the other adds nothing.
        variation = float((gaps * (gaps[::-1] > 0)).sum() / 2)
    else:
        logs = generator.log_prob(rows)
        variation = rows.mean(-np.expm1(np.minimum(logs - true_logs, 0)))
    return {"kl": clipped_kl(rows, true_logs, logs), "total_variation": variation}


def _valid_share(generator: Judged, instance: Instance, seed: int) -> float:
    return float(np.isfinite(_truth(instance).log_prob(generator.bits)).mean())


def _qbas(generator: Judged, instance: Instance, seed: int) -> float:
    """The F1 score of Benedetti et al. (2019), in batches that should just see every pattern."""
    if not (patterns := _valid_strings(instance)) * math.log(patterns) < _QBAS_READS:
        raise TooLargeError("There are too many patterns to see them all.")
    reads = math.ceil(patterns * (1 / np.arange(1, patterns + 1)).sum())
    batches = max(1, min(25, _QBAS_READS // reads))
    rows = generator.trained.generator.sample(reads * batches, seed=seed)
    valid = np.isfinite(_truth(instance).log_prob(rows)).reshape(batches, reads)
    strings = rows.merged.inverse.reshape(batches, reads)
    recall = np.mean([len(set(s[v])) for s, v in zip(strings, valid, strict=True)]) / patterns
    return float(2 * valid.mean() * recall / (valid.mean() + recall)) if recall else 0.0


def _generalisation(generator: Judged, instance: Instance, seed: int) -> dict[str, float]:
    drawn, seen = generator.bits.support, instance.training.support
    valid, known = (np.isfinite(_truth(instance).log_prob(rows)) for rows in (drawn, seen))
    unseen = _valid_strings(instance) - known.sum()
    return generalisation_among(drawn, seen, valid, unseen)._asdict()


def _truth(instance: Instance) -> Law:
    if instance.truth is None:
        raise UnsupportedError("The task's true distribution is not known.")
    return instance.truth


def _valid_strings(instance: Instance) -> float:
    truth = _truth(instance)
    return len(truth.support) if isinstance(truth, Table) else instance.valid_strings


kl, total_variation = (Metric(name, "lowest", _distances) for name in ("kl", "total_variation"))
valid_share = Metric("valid_share", "highest", _valid_share)
qbas = Metric("qbas", "highest", _qbas)
GENERALISATION = tuple(Metric(name, "highest", _generalisation) for name in Generalisation._fields)
exploration, fidelity, rate, coverage = GENERALISATION

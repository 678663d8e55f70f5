"""What the paper claims, each as a quantity with an interval over the runs."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bornbench.benchmarks.claims import Claim
from bornbench.benchmarks.intervals import paired_interval
from bornbench.core.values import Floats, floats
from bornbench.papers.coyle import plan
from bornbench.papers.coyle.plan import (
    BORN,
    LARGEST,
    P22,
    P23,
    P24,
    P26,
    RBM,
    Born,
    Problem,
    Rbm,
    Recipe,
)

LEVEL = 0.95
MARGIN = 0.02  # A difference in error below this counts as none.

_Estimate = tuple[float, tuple[float, float]]


def smallest(quantities: Sequence[Floats]) -> _Estimate:
    """The least of several means, each of one value a run, with an interval at `LEVEL`.

    The least lower end needs no correction, as it lies below that of the truly least mean. The
    least upper end could come from any of them, so it gets Bonferroni's.
    """
    strict = 1 - (1 - LEVEL) / len(quantities)
    low = min(paired_interval(values, LEVEL)[0] for values in quantities)
    high = min(paired_interval(values, strict)[1] for values in quantities)
    return min(float(values.mean()) for values in quantities), (low, high)


def largest(quantities: Sequence[Floats]) -> _Estimate:
    figure, (low, high) = smallest([-values for values in quantities])
    return -figure, (-high, -low)


class _Runs:
    """Measures as one value a run."""

    def __init__(self, runs: pd.DataFrame, curves: pd.DataFrame) -> None:
        self._curves = dict(list(curves.groupby(["problem", "model"])))
        self._runs = runs.set_index(["problem", "model", "run"]).sort_index()

    def of(self, problem: Problem, model: Recipe, measure: str = "error") -> Floats:
        return floats(self._runs[measure][str(problem), str(model)])

    def lead(
        self, problem: Problem, a: Recipe = BORN, b: Recipe = RBM, measure: str = "error"
    ) -> Floats:
        return self.of(problem, a, measure) - self.of(problem, b, measure)

    def running_lead(self, problem: Problem, a: Born, b: Born) -> Floats:
        """The lead at equal numbers of circuits, averaged over those that both have measured."""
        spent = np.linspace(0, min(self.of(problem, k, "circuits").min() for k in (a, b)), 1000)

        def mean_errors(model: Born) -> Iterator[float]:
            curves = self._curves[str(problem), str(model)].groupby("run")
            for (_, curve), circuits in zip(
                curves, self.of(problem, model, "circuits"), strict=True
            ):
                at = curve["step"] / curve["step"].max() * circuits
                yield float(np.interp(spent, at, curve["forest_error"]).mean())

        return floats(np.subtract([*mean_errors(a)], [*mean_errors(b)]))

    def entanglement(self, problem: Problem) -> Floats:
        return self.of(problem, BORN, "final_entanglement")


def claims_of(table: pd.DataFrame, curves: pd.DataFrame) -> list[Claim]:
    runs = _Runs(table, curves)
    parts = (_rivalry, _entanglement, _largest_problem, _methods, _structures)
    return [claim for part in parts for claim in part(runs)]


def _rivalry(runs: _Runs) -> list[Claim]:
    precise = [P24, P26, Problem(3, 4), Problem(4, 3)]
    return [
        Claim(
            "The simulated Born machine always at least matches the RBM (abstract).",
            "Its smallest lead in error over the eight problems of up to 12 qubits",
            *smallest([runs.lead(problem) for problem in plan.SIMULATED]),
            above=-MARGIN,
        ),
        Claim(
            "It beats the RBM at higher precision (figures 9, 11 and 12).",
            f"Its smallest lead at {', '.join(map(str, precise))}",
            *smallest([runs.lead(problem) for problem in precise]),
            above=0,
        ),
        Claim(
            "Its lead grows with the size of the model (abstract).",
            "Its mean lead at 12 qubits minus that at 4 and 6 qubits",
            *smallest([_mean_lead(runs, [12]) - _mean_lead(runs, [4, 6])]),
            above=0,
        ),
        Claim(
            "It fits the marginals at (2,6) better than the RBM (figure 10).",
            "The RBM's mean distance from the QQ diagonal minus its own, in standard deviations",
            *smallest([runs.lead(P26, RBM, BORN, "qq_gap")]),
            above=0,
        ),
    ]


def _mean_lead(runs: _Runs, sizes: list[int]) -> Floats:
    return _mean([runs.lead(problem) for problem in plan.SIMULATED if problem.n in sizes])


def _mean(quantities: Sequence[Floats]) -> Floats:
    return floats(np.mean(quantities, axis=0))


def _entanglement(runs: _Runs) -> list[Claim]:
    q22, q23, q24, q26 = map(runs.entanglement, plan.TWO_PAIRS)
    leads = pd.DataFrame([runs.lead(problem) for problem in plan.SIMULATED])
    together = leads.corrwith(pd.DataFrame(map(runs.entanglement, plan.SIMULATED)))
    return [
        Claim(
            "Training drives entanglement close to zero at 2 and 3 bits (figure 13).",
            "The larger final entanglement of (2,2) and (2,3)",
            *largest([q22, q23]),
            below=0.1,
        ),
        Claim(
            "Trained circuits are more entangled at higher precision (figure 13).",
            "Final entanglement at (2,4) and (2,6) minus that at (2,2) and (2,3)",
            *smallest([_mean([q24 - q22, q26 - q23])]),
            above=0,
        ),
        Claim(
            "Entanglement goes with a lead over the RBM (abstract).",
            "The correlation of final entanglement with the lead, across the eight problems",
            *smallest([floats(together)]),
            above=0,
        ),
    ]


def _largest_problem(runs: _Runs) -> list[Claim]:
    return [
        Claim(
            "The Born machine of 28 qubits learns, to an error of about 0.20 (figure 14).",
            "Its final error, simulated with readout noise where the paper used hardware",
            *smallest([runs.of(LARGEST, BORN)]),
            above=0.15,
        ),
        Claim(
            "At 28 qubits the RBM is ahead (figure 14).",
            "The RBM's lead over that simulation",
            *smallest([runs.lead(LARGEST, RBM, BORN)]),
            above=0,
        ),
    ]


def _methods(runs: _Runs) -> list[Claim]:
    def against(loss: str) -> Floats:
        pairs = [(Born(n, short=True), Born(n, loss, short=True)) for n in plan.LAYERS]
        return _mean([runs.running_lead(P22, *pair) for pair in pairs])

    return [
        Claim(
            "Sinkhorn is the best loss in speed and accuracy (figure A1).",
            "Its smaller lead over MMD and the adversary, averaged over training and layers",
            *smallest([against(loss) for loss in plan.LOSSES[1:]]),
            above=0,
        ),
        Claim(
            "The genetic algorithm is slower than gradients (figure A2).",
            "Adam's lead at equal numbers of circuits, averaged over training and the three sizes",
            *smallest([_mean([runs.running_lead(p, BORN, plan.GENETIC) for p in (P22, P23, P24)])]),
            above=0,
        ),
        _no_effect(
            "Adam does not change the RBM's final accuracy (section 4.2).",
            "Its gain in error over plain gradient descent at (2,4)",
            runs.lead(P24, plan.ADAM, RBM),
        ),
    ]


def _structures(runs: _Runs) -> list[Claim]:
    deeper = plan.LAYERS[1:]
    return [
        _no_effect(
            "Pruning the RBM to the circuit's connections changes little (section 5).",
            "The gain in error from pruning at (2,4)",
            runs.lead(P24, plan.PRUNED, RBM),
        ),
        Claim(
            "More than two layers bring no major gain (figure B1).",
            "The largest gain in error from 3 or 4 layers, at (2,2) and (2,4)",
            *largest([runs.lead(p, Born(n), BORN) for p in (P22, P24) for n in deeper]),
            below=MARGIN,
        ),
        Claim(
            "More hidden units do not help the RBM (figure B2).",
            "The largest gain in error from 2 or 3 times as many, at (2,2), (2,4) and (4,7)",
            *largest([runs.lead(p, Rbm(n), RBM) for p in (P22, P24, LARGEST) for n in deeper]),
            below=MARGIN,
        ),
        Claim(
            "The Born machine also beats RBMs of 8 and 12 units with trained weights (figure B3).",
            "Its smaller lead at (2,4) and (2,6)",
            *smallest([runs.lead(problem, BORN, plan.WEIGHTS) for problem in (P24, P26)]),
            above=0,
        ),
        Claim(
            "Training the weights makes a large difference at 28 units (figure B3).",
            "The gain in error from training them at (4,7)",
            *smallest([runs.lead(LARGEST, plan.WEIGHTS, RBM)]),
            above=MARGIN,
        ),
    ]


def _no_effect(statement: str, measure: str, gains: Floats) -> Claim:
    return Claim(statement, measure, *smallest([gains]), above=-MARGIN, below=MARGIN)

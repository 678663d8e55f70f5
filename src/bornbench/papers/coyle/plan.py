"""Which models each figure trains, and on which problems."""

from typing import NamedTuple, TypeAlias

import attrs

SAMPLES = 250  # Shots a circuit, anneals a step, and data rows a step.


@attrs.frozen
class Effort:
    runs: int
    steps: int
    checkpoints: int
    checkpoint_trees: int
    trees: int
    pilots: int
    judged_share: float = 1.0  # Of the rows, which the forest sees.


FULL = Effort(runs=5, steps=300, checkpoints=12, checkpoint_trees=100, trees=1000, pilots=3)
QUICK = Effort(
    runs=3, steps=45, checkpoints=4, checkpoint_trees=25, trees=100, pilots=1, judged_share=0.2
)
QUICK_WARNING = "This was a quick run: training stops far too early for the verdicts to count."


class Problem(NamedTuple):
    pairs: int
    bits: int

    def __str__(self) -> str:
        return f"({self.pairs},{self.bits})"

    @property
    def n(self) -> int:
        return self.pairs * self.bits


@attrs.frozen
class Born:
    layers: int = 2
    method: str = "Sinkhorn"
    noisy: bool = True
    short: bool = False  # A third of the steps, since each adversarial step grows two forests.

    def __str__(self) -> str:
        noise = "readout noise" if self.noisy else "no noise"
        return f"Born, {self.layers} layers, {self.method}, {noise}" + ", short" * self.short


@attrs.frozen
class Rbm:
    layers: int = 2  # Of the circuit whose number of parameters its biases match.
    train: str = "biases"
    optimizer: str = "SGD"
    pruned: bool = False

    def __str__(self) -> str:
        hidden = f"{self.layers - 1}n hidden"
        return f"RBM, {hidden}, {self.train} trained, {self.optimizer}" + ", pruned" * self.pruned


Recipe: TypeAlias = Born | Rbm
Entry: TypeAlias = tuple[Problem, Recipe]


class Panel(NamedTuple):
    problem: Problem
    curves: dict[str, Recipe]
    note: str = ""


BORN, RBM, WEIGHTS = Born(), Rbm(), Rbm(train="all")
NOISELESS, GENETIC = Born(noisy=False), Born(method="genetic")
PRUNED, ADAM = Rbm(pruned=True), Rbm(optimizer="Adam")
LAYERS = (2, 3, 4)
LOSSES = ("Sinkhorn", "MMD", "adversarial")

TWO_PAIRS = [Problem(2, bits) for bits in (2, 3, 4, 6)]
THREE_PAIRS = [Problem(3, 2), Problem(3, 4)]
FOUR_PAIRS = [Problem(4, 2), Problem(4, 3)]
SIMULATED = [*TWO_PAIRS, *THREE_PAIRS, *FOUR_PAIRS]
P22, P23, P24, P26 = TWO_PAIRS
LARGEST = Problem(4, 7)

_RIVALS: dict[str, Recipe] = {"Born, readout noise": BORN, "RBM": RBM}
_MAIN = _RIVALS | {"Born, no noise": NOISELESS}

CURVES: dict[str, list[Panel]] = {
    "9": [Panel(problem, _MAIN) for problem in TWO_PAIRS],
    "11": [Panel(problem, _MAIN) for problem in THREE_PAIRS],
    "12": [Panel(problem, _MAIN) for problem in FOUR_PAIRS],
    "14": [Panel(LARGEST, _MAIN)],
    "A1": [
        Panel(
            P22, {loss: Born(n, loss, short=True) for loss in LOSSES}, f"{n} layers, readout noise"
        )
        for n in LAYERS
    ],
    "A2": [
        Panel(problem, {"Adam": BORN, "genetic": GENETIC}, "readout noise")
        for problem in (P22, P23, P24)
    ],
    "B1": [
        Panel(problem, {f"{n} layers": Born(n) for n in LAYERS}, "readout noise")
        for problem in (P22, P24)
    ],
    "B2": [
        Panel(problem, {f"{problem.n * (n - 1)} hidden": Rbm(n) for n in LAYERS})
        for problem in (P22, P24, LARGEST)
    ],
    "B3": [
        Panel(problem, _RIVALS | {"RBM, weights trained": WEIGHTS})
        for problem in (P24, P26, LARGEST)
    ],
}


def entries() -> list[Entry]:
    """Everything to train."""
    panels = [panel for figure in CURVES.values() for panel in figure]
    drawn = [(panel.problem, recipe) for panel in panels for recipe in panel.curves.values()]
    others: list[Entry] = [(P23, Born(3)), (P23, Born(4)), (P24, PRUNED), (P24, ADAM)]
    return list(dict.fromkeys(drawn + others))

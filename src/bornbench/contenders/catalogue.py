"""The built-in contenders by name, and `fit_generator`."""

from functools import partial

from bornbench.contenders.baselines import autoregressive, chow_liu, independent_bits
from bornbench.contenders.contenders import Contender, train, training_rows
from bornbench.contenders.copulas import gaussian_copula, independent_series, student_t_copula
from bornbench.contenders.deep import deep_born, without_circuit
from bornbench.contenders.generator import ReturnGenerator
from bornbench.contenders.machines import bias_rbm, full_rbm, matched_rbm, paper_born, placed_born
from bornbench.core.errors import require_choice, require_count
from bornbench.data.codes import fit_code
from bornbench.data.frames import Tabular, real_returns

__all__ = ["fit_generator"]


def built_in(layers: int = 2, steps: int = 300) -> dict[str, Contender]:
    """The models of `compare`."""
    sized = {
        "born": paper_born,
        "born-placed": placed_born,
        "rbm-biases": bias_rbm,
        "rbm-matched": matched_rbm,
    }
    return {
        **{name: partial(model, layers=layers, steps=steps) for name, model in sized.items()},
        "rbm": partial(full_rbm, steps=steps),
        "independent-bits": independent_bits,
        "chow-liu": chow_liu,
        "autoregressive": autoregressive,
        "born-deep": deep_born,
        "born-unwhitened": partial(deep_born, whiten=False),
        "no-circuit": without_circuit,
        "independent-series": independent_series,
        "gaussian-copula": gaussian_copula,
        "student-t-copula": student_t_copula,
    }


# In `compare` "born" is the paper's machine; here it is our best.
MODELS: dict[str, Contender] = built_in() | {"born": deep_born, "born-paper": paper_born}


def fit_generator(
    returns: Tabular, model: str | Contender = "born", seed: int = 0, *, bits: int = 3
) -> ReturnGenerator:
    """Train a generator of synthetic returns: our best Born machine, or another contender.

    `model` is a name of `compare`, "born-paper", or a function of (data, seed). A model of bits
    learns a Gray code of `bits` bits a series, with bins crowded into the tails.

    >>> fit_generator([[1, 5], [2, 7], [4, 6]], "gaussian-copula").sample(1000, seed=1).shape
    (1000, 2)
    """
    require_count("seed", seed, 0)
    if not callable(model):
        require_choice("model", model, MODELS)
        model = MODELS[model]
    returns = real_returns(returns)
    code = fit_code(returns, bits, "tails", gray=True)
    fitted = train(model, training_rows(returns, code), seed).model
    return fitted if isinstance(fitted, ReturnGenerator) else ReturnGenerator(fitted, code)

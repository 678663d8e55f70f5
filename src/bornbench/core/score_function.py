"""The score-function estimate of a gradient, for circuits and Boltzmann machines alike."""

from bornbench.core.distributions import Distribution, Samples
from bornbench.core.protocols import Witness
from bornbench.core.values import Floats


def centred_weights(p: Distribution, witness: Witness) -> Floats:
    """The c for which sum(c[i] * grad log weight(x[i])) is the gradient of E_p[f].

    Centring f cancels the normaliser of the weights, and lowers the variance.
    """
    values = witness(p)
    weights: Floats = p.weights * (values - p.weights @ values)
    # Centring on the sample's own mean shrinks each deviation by 1 / n, which this undoes.
    return weights * (len(p) / (len(p) - 1)) if isinstance(p, Samples) and len(p) > 1 else weights

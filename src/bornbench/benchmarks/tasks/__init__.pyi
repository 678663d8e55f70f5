from .laws import gaussian_mixture as gaussian_mixture
from .laws import law as law
from .patterns import bars_and_stripes as bars_and_stripes
from .patterns import cardinality as cardinality
from .patterns import parity as parity
from .portfolio_targets import markowitz as markowitz
from .rows import bits as bits
from .rows import returns as returns

from .generative import BornSearch as BornSearch
from .generative import CrossEntropy as CrossEntropy
from .generative import ModelSearch as ModelSearch
from .local import Annealing as Annealing
from .local import GeneticSearch as GeneticSearch
from .local import RandomDraws as RandomDraws
from .local import Swaps as Swaps

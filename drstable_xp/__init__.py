"""Exact scores of how far a low-dimensional embedding can be trusted, on CPU or GPU."""

from drstable_xp import drstable, kernels
from drstable_xp.execution import Execution
from drstable_xp.quality.dropins import continuity, trustworthiness
from drstable_xp.quality.evaluation import evaluate

__version__ = "0.1.0"

__all__ = ["Execution", "continuity", "drstable", "evaluate", "kernels", "trustworthiness"]

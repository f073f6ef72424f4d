"""Exact scores of how far a low-dimensional embedding can be trusted, on CPU or GPU."""

from drstable_xp import drstable, kernels
from drstable_xp.embeddings.classical import classical_mds, isomap, kernel_pca
from drstable_xp.embeddings.methods import embed
from drstable_xp.embeddings.principal import pca
from drstable_xp.embeddings.smacof import metric_mds
from drstable_xp.embeddings.spectral import diffusion_map, laplacian_eigenmaps
from drstable_xp.execution.settings import Execution
from drstable_xp.quality.comparison import compare
from drstable_xp.quality.curves import coranking
from drstable_xp.quality.evaluation import evaluate
from drstable_xp.quality.fidelity import distance_fidelity
from drstable_xp.quality.sklearn_style import continuity, trustworthiness
from drstable_xp.workflows.agreement import estimate_stability
from drstable_xp.workflows.consensus import consensus
from drstable_xp.workflows.stability import stability

__version__ = "0.1.0"

__all__ = [
    "Execution",
    "classical_mds",
    "compare",
    "consensus",
    "continuity",
    "coranking",
    "diffusion_map",
    "distance_fidelity",
    "drstable",
    "embed",
    "estimate_stability",
    "evaluate",
    "isomap",
    "kernel_pca",
    "kernels",
    "laplacian_eigenmaps",
    "metric_mds",
    "pca",
    "stability",
    "trustworthiness",
]

"""Exact scores of how far a low-dimensional embedding can be trusted, on CPU or GPU."""

from drstable_xp import drstable, kernels, tl
from drstable_xp.diagnosis.diagnose import diagnose
from drstable_xp.diagnosis.results import Diagnosis, Finding, Reading
from drstable_xp.embeddings.base import Embedding
from drstable_xp.embeddings.embed import embed
from drstable_xp.embeddings.graph.isomap import isomap
from drstable_xp.embeddings.graph.spectral import SpectralResult, diffusion_map, laplacian_eigenmaps
from drstable_xp.embeddings.mds.classical import ClassicalMDSResult, classical_mds
from drstable_xp.embeddings.mds.nmds import NonMetricMDSResult
from drstable_xp.embeddings.mds.smacof import MetricMDSResult, metric_mds
from drstable_xp.embeddings.pca.drr import DRRResult
from drstable_xp.embeddings.pca.kernel_pca import KernelPCAResult, kernel_pca
from drstable_xp.embeddings.pca.pca import PCAResult, pca
from drstable_xp.errors import ConvergenceError, DrStableWarning, MemoryBudgetError
from drstable_xp.execution.planning import Route
from drstable_xp.execution.settings import Execution
from drstable_xp.kernels.distances import Neighbours
from drstable_xp.linalg.eigen import Eigenpairs
from drstable_xp.quality.agreement.agreement import agreement
from drstable_xp.quality.agreement.results import (
    Agreement,
    AgreementByGroup,
    AgreementByRow,
    AgreementInterval,
    Agreements,
)
from drstable_xp.quality.clusters.reliability import (
    Reliability,
    ReliabilityInterval,
    cluster_reliability,
)
from drstable_xp.quality.comparison import Comparison, Difference, compare
from drstable_xp.quality.coranking.curves import Coranking, CurveInterval, coranking
from drstable_xp.quality.distances.fidelity import Fidelity, FidelityInterval, distance_fidelity
from drstable_xp.quality.groups.fidelity import GroupFidelity, group_fidelity
from drstable_xp.quality.neighbourhood.evaluation import evaluate
from drstable_xp.quality.neighbourhood.scores import (
    ByGroup,
    Evaluation,
    GroupInterval,
    Interval,
    Pointwise,
)
from drstable_xp.quality.neighbourhood.sklearn_style import continuity, trustworthiness
from drstable_xp.report.writing import write_report
from drstable_xp.workflows.consensus.consensus import Consensus, consensus
from drstable_xp.workflows.placement import Placement, place
from drstable_xp.workflows.ranking.by_method import ByMethod
from drstable_xp.workflows.ranking.items import rank_items
from drstable_xp.workflows.ranking.result import Ranking
from drstable_xp.workflows.ranking.sensitivity import Sensitivity
from drstable_xp.workflows.refinement import Refinement, refine
from drstable_xp.workflows.stability.criterion import Stability, estimate_stability
from drstable_xp.workflows.stability.subsets import stability
from drstable_xp.workflows.tuning.result import Tuning
from drstable_xp.workflows.tuning.tune import tune

__version__ = "0.3.0"

__all__ = [
    "Agreement",
    "AgreementByGroup",
    "AgreementByRow",
    "AgreementInterval",
    "Agreements",
    "ByGroup",
    "ByMethod",
    "ClassicalMDSResult",
    "Comparison",
    "Consensus",
    "ConvergenceError",
    "Coranking",
    "CurveInterval",
    "DRRResult",
    "Diagnosis",
    "Difference",
    "DrStableWarning",
    "Eigenpairs",
    "Embedding",
    "Evaluation",
    "Execution",
    "Fidelity",
    "FidelityInterval",
    "Finding",
    "GroupFidelity",
    "GroupInterval",
    "Interval",
    "KernelPCAResult",
    "MemoryBudgetError",
    "MetricMDSResult",
    "Neighbours",
    "NonMetricMDSResult",
    "PCAResult",
    "Placement",
    "Pointwise",
    "Ranking",
    "Reading",
    "Refinement",
    "Reliability",
    "ReliabilityInterval",
    "Route",
    "Sensitivity",
    "SpectralResult",
    "Stability",
    "Tuning",
    "agreement",
    "classical_mds",
    "cluster_reliability",
    "compare",
    "consensus",
    "continuity",
    "coranking",
    "diagnose",
    "diffusion_map",
    "distance_fidelity",
    "drstable",
    "embed",
    "estimate_stability",
    "evaluate",
    "group_fidelity",
    "isomap",
    "kernel_pca",
    "kernels",
    "laplacian_eigenmaps",
    "metric_mds",
    "pca",
    "place",
    "rank_items",
    "refine",
    "stability",
    "tl",
    "trustworthiness",
    "tune",
    "write_report",
]

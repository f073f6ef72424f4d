"""The kernels, written once against the array API. They run where their input is."""

from drstable_xp.kernels.distances import nearest_neighbours, pairwise_distances
from drstable_xp.kernels.eigen import top_eigenpairs
from drstable_xp.kernels.ranks import masked_rank_sums, neighbourhood_mask, rank_rows

__all__ = [
    "masked_rank_sums",
    "nearest_neighbours",
    "neighbourhood_mask",
    "pairwise_distances",
    "rank_rows",
    "top_eigenpairs",
]

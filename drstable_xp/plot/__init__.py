"""Matplotlib plots of results. Each function draws on `ax`, or new axes, and returns them."""

from drstable_xp.runtime.arrays import require

require("matplotlib", extra="plot")

from drstable_xp.plot.components import spectrum, stability  # noqa: E402
from drstable_xp.plot.curves import r_nx, scores  # noqa: E402
from drstable_xp.plot.diagnoses import group_table, groups  # noqa: E402
from drstable_xp.plot.pairs import coranking, shepard  # noqa: E402
from drstable_xp.plot.points import pointwise  # noqa: E402
from drstable_xp.plot.ranks import ranking, sensitivity  # noqa: E402
from drstable_xp.plot.recall import agreement  # noqa: E402
from drstable_xp.plot.settings import tuning  # noqa: E402

__all__ = [
    "agreement",
    "coranking",
    "group_table",
    "groups",
    "pointwise",
    "r_nx",
    "ranking",
    "scores",
    "sensitivity",
    "shepard",
    "spectrum",
    "stability",
    "tuning",
]

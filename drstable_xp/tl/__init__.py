"""Tools for an AnnData, after scanpy's conventions. docs/guides/scanpy.md shows them in use."""

from drstable_xp.tl.placing import place
from drstable_xp.tl.tools import compare, diagnose, refine

__all__ = ["compare", "diagnose", "place", "refine"]

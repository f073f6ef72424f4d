"""How work is run: row blocks under a memory budget, on threads or a GPU."""

from drstable_xp.execution.settings import Execution

__all__ = ["Execution"]

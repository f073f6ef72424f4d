"""The GPU twins, compiled through CuPy. They are handed out only inside their guard."""

from drstable_xp.accelerators.cuda.guard import ruler, searcher

__all__ = ["ruler", "searcher"]

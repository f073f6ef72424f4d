"""What all results share: a table form, shown as text or as HTML in a notebook."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from drstable_xp.core.frames import as_pandas, has_index
from drstable_xp.core.typing import Name
from drstable_xp.core.validation import columns_of
from drstable_xp.runtime.arrays import P, R, to_host
from drstable_xp.runtime.interchange import is_xarray

if TYPE_CHECKING:
    import pandas as pd

FINGERPRINT_ROWS = 256


class Result:
    """Subclasses are frozen dataclasses, declared with repr=False and eq=False.

    One with a row for each sample has the field `_index`: the input's, if it had one.
    """

    _index: pd.Index | None = None

    def to_frame(self) -> pd.DataFrame:
        """The result as a table on the host.

        Returns
        -------
        pandas.DataFrame
            The help of each result's class says what its rows and columns are.

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
        >>> dx.evaluate(X, X[:, :2], k=[5, 20]).to_frame()["continuity"].round(3).to_dict()
        {5: 0.987, 20: 0.992}
        """
        return self._table()

    def _table(self) -> pd.DataFrame:
        raise NotImplementedError

    def _is_fitted(self) -> bool:
        """Whether it is an embedding fitted to the rank scores, which therefore flatter it."""
        return False

    def _was_made_from(self, fingerprint: bytes | None) -> bool:
        """Whether it is known to embed the table that has this `fingerprint`."""
        return False

    def _title(self) -> str:
        return type(self).__name__

    def _heading(self) -> str:
        return self._title()

    def _sentences(self) -> list[str]:
        """What to print below the table."""
        return []

    def _printed(self) -> pd.DataFrame:
        return self.to_frame()

    def __repr__(self) -> str:
        table = self._printed().to_string(
            max_rows=20, min_rows=10, line_width=110, float_format="{:.6g}".format
        )
        return "\n".join([self._heading(), table, *self._sentences()])

    def _repr_html_(self) -> str:
        import html

        table = self._printed().to_html(max_rows=20, float_format="{:.6g}".format)
        below = "".join(f"<p>{html.escape(x)}</p>" for x in self._sentences())
        return f"<p>{html.escape(self._heading())}</p>{table}{below}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Judgement(Result):
    """A result of comparing an embedding with its data, which names the distance in each."""

    metric: str
    embedding_metric: str

    def _heading(self) -> str:
        return f"{self._title()}; {distances_used({'the embedding': self})}"


J = TypeVar("J", bound=Judgement)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Named(Result, Mapping[Name, J]):
    """The results of several embeddings of one original, as a mapping by their names."""

    _results: dict[Name, J]

    __eq__, __hash__ = object.__eq__, object.__hash__  # as for the other results

    def __getitem__(self, name: Name) -> J:
        if name not in self._results:
            raise KeyError(f"no embedding {name!r}; there are {', '.join(map(repr, self))}")
        return self._results[name]

    def __iter__(self) -> Iterator[Name]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def _heading(self) -> str:
        return f"{self._title()}; {distances_used(self)}"


def distances_used(named: Mapping[Any, Judgement]) -> str:
    """In words, for embeddings of one original."""
    groups: dict[str, list[str]] = {next(iter(named.values())).metric: ["the data"]}
    for name, result in named.items():
        groups.setdefault(result.embedding_metric, []).append(str(name))
    if len(groups) == 1:
        return f"{next(iter(groups))} distances"
    return ("; " if len(named) > 1 else " and ").join(
        f"{x} distances in {', '.join(names)}" for x, names in groups.items()
    )


def index_of(value: Any) -> pd.Index | None:
    """That of a data frame or of an xarray's rows, or the one that a result has kept."""
    if isinstance(value, Result):
        return value._index
    if is_xarray(value):
        return value.indexes.get(value.dims[0]) if value.ndim else None
    return as_pandas(value).index if has_index(value) else None


def row_index(index: pd.Index | None, n: int) -> pd.Index | None:
    """Not that of a Series of condensed distances."""
    return index if index is not None and len(index) == n else None


def fingerprint(table: Any, order: np.ndarray | None = None) -> bytes | None:
    """A digest of some evenly spaced rows of a table, taken in `order`. It shows a reordering."""
    table = as_pandas(table)
    if not hasattr(table, "iloc") and not isinstance(table, np.ndarray):
        return None
    rows = np.arange(len(table)) if order is None else order
    rows = rows[:: len(rows) // FINGERPRINT_ROWS + 1]
    values = np.asarray(table.iloc[rows] if hasattr(table, "iloc") else table[rows])
    is_numeric = values.dtype.kind in "biuf"
    return hashlib.sha256(values.astype(np.float64).tobytes()).digest() if is_numeric else None


def keeps_names(embed: Callable[P, R]) -> Callable[P, R]:
    """Give an embedding the row and column names of the argument X."""

    @functools.wraps(embed)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        found: Any = embed(*args, **kwargs)
        X: Any = args[0] if args else kwargs["X"]
        index = row_index(index_of(X), found.embedding.shape[0])
        columns = columns_of(X)
        if index is None and columns is None:
            return found
        return replace(found, _index=index, _columns=columns, _fingerprint=fingerprint(X))

    return wrapper


def frame(columns: dict[str, Any], index: str | list[str] | pd.Index | None = None) -> pd.DataFrame:
    """A host data frame from 1-D arrays on any device. Columns that are None are left out."""
    import pandas as pd

    table = pd.DataFrame({name: to_host(x) for name, x in columns.items() if x is not None})
    return table if index is None else table.set_index(index)


def long_frame(
    tables: dict[str, Any], rows: Any, k: Any, first: str = "row", names: pd.Index | None = None
) -> pd.DataFrame:
    """A data frame indexed by (row, k) from arrays of shape (rows, k). `names` are of all rows."""
    import pandas as pd

    rows, k = to_host(rows), to_host(k)
    columns = {name: to_host(x).ravel() for name, x in tables.items() if x is not None}
    levels = [np.repeat(rows, k.size), np.tile(k, rows.size)]
    titles = [first, "k"]
    if names is not None:
        taken = names[levels[0]]
        levels[:1] = [taken.get_level_values(level) for level in range(names.nlevels)]
        titles[:1] = titles[:1] if names.nlevels == 1 else names.names
    return frame(columns, pd.MultiIndex.from_arrays(levels, names=titles))

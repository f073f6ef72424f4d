"""What `diagnose` gives."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.results import Judgement, frame
from drstable_xp.runtime.arrays import Array, to_host

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10


def share(value: float) -> str:
    """As a percentage, which reads 0% only for none."""
    if 0 < value < 0.01:
        return f"{value:.1%}" if value >= 0.001 else "under 0.1%"
    return f"{value:.0%}"


def in_words(items: list[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Finding:
    """One way in which a map misleads. docs/guides/diagnosing.md defines each kind.

    Parameters
    ----------
    kind : str
        "merged", "separated", "torn", "folded", "flattened", "misplaced" or "distances". A seam is
        "torn".
    groups : tuple
        The labels concerned. For "misplaced", the three with the most such points.
    text : str
        The finding in plain sentences.
    figures : dict
        The numbers behind it, by name.
    rows : array of shape (rows,)
        The positions of the rows that it concerns: those of `sides`, if it has any. Empty for
        "distances".
    sides : tuple of arrays
        The rows on either side of a seam or a fold, in each piece of a torn group, or in each of
        two groups that are merged or separated. Empty for the other kinds.
    links : array of shape (pairs, 2), or None
        For a seam, up to 50 pairs of rows that are neighbours in the data, with one on each side
        in the order of `sides`. An island that is torn from another has a seam too.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> labels = np.repeat(["a", "b", "c"], 50)
    >>> X = np.random.default_rng(0).normal(size=(150, 3)) + 20 * np.eye(3).repeat(50, 0)
    >>> found = dx.diagnose(X, X[:, :1], labels=labels)  # "b" and "c" fall on each other
    >>> worst = found.findings[0]
    >>> worst.kind, sorted(worst.groups), worst.figures["in_data"]
    ('merged', ['b', 'c'], 0.0)
    """

    kind: str
    groups: tuple[Hashable, ...]
    text: str
    figures: dict[str, float]
    rows: Array
    sides: tuple[Array, ...] = ()
    links: Array | None = None

    def __repr__(self) -> str:
        return f"<{self.kind}: {self.text}>"

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How well the map gives one quantity of the groups, such as their sizes.

    Parameters
    ----------
    readable : str
        "to scale", "in order" if only the order holds, or "no".
    spearman : float
        The rank correlation of the values in the map with those in the data.
    factor : float
        By how much a value is typically too large or too small beside the others; 1 is best.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> labels = np.repeat(["a", "b", "c"], 50)
    >>> X = np.random.default_rng(0).normal(size=(150, 3)) + 20 * np.eye(3).repeat(50, 0)
    >>> found = dx.diagnose(X, X[:, :1], labels=labels)  # "b" and "c" fall on each other
    >>> found.readings["distances"].readable
    'no'
    """

    readable: str
    spearman: float
    factor: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis(Judgement):
    """Where a map misleads, from `diagnose`. Arrays are on the input's device.

    Its `to_frame` has a row for each finding, with its kind, groups, number of rows and text.

    Attributes
    ----------
    findings : tuple of Finding
        What may not be concluded, those that concern the most rows first; a torn group's main
        piece does not count. Empty if every check is passed.
    conclusions : tuple of str
        What may be.
    misplaced : array of shape (N,)
        True for a point that is drawn far from its true neighbours.
    trustworthiness, continuity : array of shape (N,)
        Each point's own scores at `k`, as `evaluate` gives them.
    labels : tuple
        The groups in order; without labels, the map's islands.
    group : array of shape (N,)
        The position in `labels` of each row's group.
    neighbours_in_data, neighbours_in_picture : array of shape (groups, groups)
        [g, h] is the share of group g's neighbours that belong to group h.
    readings : dict of str to Reading
        For the groups' "distances", "sizes" and "densities", where there are enough groups.
    k : int
        The number of neighbours.
    metric, embedding_metric : str
        The distances that were used in the data and in the embedding.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> labels = np.repeat(["a", "b", "c"], 50)
    >>> X = np.random.default_rng(0).normal(size=(150, 3)) + 20 * np.eye(3).repeat(50, 0)
    >>> found = dx.diagnose(X, X[:, :1], labels=labels)  # "b" and "c" fall on each other
    >>> [finding.kind for finding in found.findings]
    ['merged', 'distances']
    >>> int(found.misplaced.sum())
    0
    """

    findings: tuple[Finding, ...]
    conclusions: tuple[str, ...]
    misplaced: Array
    trustworthiness: Array
    continuity: Array
    labels: tuple[Hashable, ...]
    group: Array
    neighbours_in_data: Array
    neighbours_in_picture: Array
    readings: dict[str, Reading]
    k: int
    _index: pd.Index | None = None

    def _table(self) -> pd.DataFrame:
        import pandas as pd

        rows = [(x.kind, x.groups, x.rows.shape[0], x.text) for x in self.findings]
        return pd.DataFrame(rows, columns=["kind", "groups", "rows", "text"])

    def point_frame(self) -> pd.DataFrame:
        """What is known of each point, as a table on the host.

        Returns
        -------
        pandas.DataFrame
            A row for each sample, with its group, its two scores and whether it is misplaced.

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> labels = np.repeat(["a", "b", "c"], 50)
        >>> X = np.random.default_rng(0).normal(size=(150, 3)) + 20 * np.eye(3).repeat(50, 0)
        >>> found = dx.diagnose(X, X[:, :1], labels=labels)  # "b" and "c" fall on each other
        >>> found.point_frame().columns.tolist()
        ['group', 'trustworthiness', 'continuity', 'misplaced']
        """
        groups = np.fromiter(self.labels, object)[to_host(self.group)]
        names = "trustworthiness", "continuity", "misplaced"
        return frame({"group": groups} | {x: getattr(self, x) for x in names}, self._index)

    def group_frame(self, space: str = "picture") -> pd.DataFrame:
        """One of the group × group tables, on the host.

        Parameters
        ----------
        space : {"picture", "data"}, default "picture"
            Where the neighbours are taken.

        Returns
        -------
        pandas.DataFrame
            Each row has the shares of a group's neighbours that belong to each group.

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> labels = np.repeat(["a", "b", "c"], 50)
        >>> X = np.random.default_rng(0).normal(size=(150, 3)) + 20 * np.eye(3).repeat(50, 0)
        >>> found = dx.diagnose(X, X[:, :1], labels=labels)  # "b" and "c" fall on each other
        >>> found.group_frame("data").loc["b"].to_dict()
        {'a': 0.0, 'b': 1.0, 'c': 0.0}
        """
        import pandas as pd

        table = getattr(
            self, f"neighbours_in_{validation.one_of(space, 'space', ('picture', 'data'))}"
        )
        names = pd.Index(list(self.labels), tupleize_cols=False)
        return pd.DataFrame(to_host(table), names.rename("group"), names.rename("neighbours"))

    def _title(self) -> str:
        count = len(self.findings)
        found = f"{count or 'no'} finding{'s' if count != 1 else ''}"
        return f"Diagnosis of {self.group.shape[0]:,} samples at k = {self.k}: {found}"

    def __repr__(self) -> str:
        lines = [self._heading(), *(f"- {x}" for x in self.findings[:SHOWN])]
        if more := self.findings[SHOWN:]:
            lines.append(f"- and {len(more)} more")
        if self.conclusions:
            lines += ["What may be concluded", *(f"- {x}" for x in self.conclusions)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        import html

        return super()._repr_html_() + "".join(f"<p>{html.escape(x)}</p>" for x in self.conclusions)

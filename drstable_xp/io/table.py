"""What reading a file gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """Samples in rows, with what the file says about them.

    Attributes:
        name: The file's stem, or the key of an `obsm` entry.
        path: The file that was read.
        values: A 2-D NumPy array, memory map or SciPy CSR array.
        ids: A name for each row.
        labels: A group for each row.
        columns: The heading of each column of `values`.
        positions: The place of each in the file, from 0, if they do not simply count up.
        types: The type of each in the file, if they may differ.
        row_positions: As `positions`, for samples that are the columns of the file.
        known: The names in the options that are those of its columns.
        extra: The columns that were asked for, each an array of floats or of words.
        text: The columns that are no features, by heading or as #1. They may show the order.
        index: Row numbers that the file has beside its ids.
        kept: The headings of the columns that the options declare to be features.
        constant: The headings of the columns that were left out as constant.
        numbered: The ids only count the rows, as pandas and R do by default.
        distances: The file shows itself to be a distance table.
        turned: The samples are the columns of the file.
        fitted: The file shows it to be an embedding that was fitted to the rank scores.
        metric, p: The distance in which the file's embeddings were made from it.
        description: One line that says what was read.
    """

    name: str
    path: Path
    values: Any = field(repr=False)
    ids: tuple[str, ...] | None = field(default=None, repr=False)
    labels: tuple[str, ...] | None = field(default=None, repr=False)
    columns: tuple[str, ...] | None = field(default=None, repr=False)
    positions: Sequence[int] | None = field(default=None, repr=False)
    types: Sequence[Any] | None = field(default=None, repr=False)
    row_positions: Sequence[int] | None = field(default=None, repr=False)
    known: frozenset[str] = field(default=frozenset(), repr=False)
    extra: dict[str, Any] = field(default_factory=dict, repr=False)
    text: dict[str, Sequence[str]] = field(default_factory=dict, repr=False)
    index: tuple[str, ...] | None = field(default=None, repr=False)
    kept: frozenset[str] = field(default=frozenset(), repr=False)
    constant: tuple[str, ...] = field(default=(), repr=False)
    numbered: bool = False
    distances: bool = False
    turned: bool = False
    fitted: bool = False
    metric: Any = None
    p: float = 2.0
    description: str

    def column_numbers(self) -> list[str]:
        """The number by which the flags know each column of `values`."""
        return [str(j + 1) for j in self.positions or range(self.values.shape[1])]

    def column_names(self) -> list[str]:
        """Each column's heading, or else its number."""
        numbers = self.column_numbers()
        return [name or x for name, x in zip(self.columns or numbers, numbers, strict=True)]

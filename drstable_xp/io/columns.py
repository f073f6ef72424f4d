"""Decide which columns are features, which names the rows, and which groups them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from drstable_xp.io.cells import all_integers, as_text, is_id_heading, is_number, is_value, number
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table

_INDEX = re.compile(r"|#|index|level_\d|Unnamed: [\d.]+|\.\.\.\d|__index_level_\d__")
_LABEL = re.compile(r"(?i)labels?|class|target|cluster|group|category|batch|leiden|louvain")
_WRITTEN = re.compile(r"(id,)?label((,dim\d+)+|,weight_.*)")  # by writing_array
# More columns of distinct integers than this, or than half, are counts and not ids.
_MOST_ID_COLUMNS = 3


class Columns:
    """The columns of one file, by position from 0.

    The headings decide which columns a reader must deliver as numbers (`numeric`) and which as
    text (`text`). `table` then settles what the contents alone can tell.
    """

    def __init__(
        self, headings: dict[int, str], numeric: Collection[int], source: Source, *, header: bool
    ) -> None:
        self.headings, self.source, self.header = headings, source, header
        self.found: set[str] = set()
        options = source.options
        self.id = next(iter(self._find([options.id_column])), None)
        self.label = next(iter(self._find([options.label_column])), None)
        if self.label is None and _WRITTEN.fullmatch(",".join(headings.values())):
            self.label = self._find(["label"])[0]
        self.wanted = {name: j for name in options.wanted for j in self._find([name])}
        self.dropped, self.kept = self._find(options.drop), self._find(options.keep)
        self.indexes = [
            j
            for j, name in headings.items()
            if header and _INDEX.fullmatch(name) and (name or j == min(headings))
        ]
        named = [j for j, name in headings.items() if is_id_heading(name)]
        aside = {self.id, self.label, *self.indexes, *named} | (headings.keys() - set(numeric))
        aside -= set(self.kept) - {self.id, self.label}
        self.aside = [j for j in headings if j in aside and j not in self.dropped]
        self.text = sorted({*self.aside, *self.wanted.values()})
        self.numeric = [j for j in headings if j not in aside and j not in self.dropped]
        if not self.numeric and not options.covariates:
            raise ValueError(
                "no column of numbers is left beside the ids and labels; "
                f"name the features with {source.flag('keep', 'COLUMN')}"
            )

    def table(
        self,
        values: np.ndarray,
        cells: dict[int, list[str]],
        rows: Sequence[int],
        notes: list[str],
        decimal: str = ".",
    ) -> Table:
        """Assemble the table; `rows` are the rows' numbers in the file."""
        text = {j: cells[j] for j in self.aside}
        if len(self.numeric) == len(values) + 1 and self.id is None:
            side = list(map(as_text, values[:, 0].tolist()))
            if set(side) == {self.headings[j] for j in self.numeric[1:]}:
                # A distance table whose labels are numbers.
                self.id, values = self.numeric.pop(0), values[:, 1:]
                text = {**text, self.id: side}
        id_at = self._choose_ids(text) if self.id is None else self.id
        label_at = self._choose_labels(text, id_at, rows)
        ids = labels = None
        if id_at in text:
            if "" in text[id_at]:
                raise self.bad_cell(rows[text[id_at].index("")], id_at, "")
            ids = _plain_ids(text[id_at])
            notes.append(f"ids from {self._name(id_at)}")
        if label_at in text:
            labels = tuple(text[label_at])
            notes.append(f"labels from {self._name(label_at)}")
        wanted, unused = self.wanted, {*text, *self.dropped} - {id_at, label_at}
        if self.source.options.covariates:
            words = [j for j in text if j != id_at and j not in self.indexes]
            wanted = {self.headings[j] or str(j + 1): j for j in words}
            unused -= set(words)
        if left := sorted(unused):
            notes.append("left out " + ", ".join(map(self._name, left)))

        names = tuple(self.headings[j] for j in self.numeric)
        table = self.source.table(
            values,
            notes,
            ids=ids,
            labels=labels,
            columns=names if self.header else None,
            known=frozenset(self.found | {self.headings[j] for j in [*text, *self.dropped]}),
            extra={name: self._extra(j, cells[j], rows, decimal) for name, j in wanted.items()},
            numbered=ids is not None and id_at in self.indexes and counts_rows(ids),
        )
        if ids is not None and len(ids) == len(names) == len(set(ids) & set(names)):
            position = {name: j for j, name in enumerate(names)}
            square = values[:, [position[name] for name in ids]]
            rounding = 1e-6 * abs(square).max()  # 1 - cosine leaves some on the diagonal
            if abs(square.diagonal()).max() <= rounding and np.allclose(
                square, square.T, atol=rounding
            ):
                said = f"{table.description}; a distance table"
                return replace(table, values=square, columns=ids, distances=True, description=said)
        is_index = id_at in self.indexes and all_integers(ids or ())
        if len(values) != len(names) or values.diagonal().any():
            self._refuse_doubtful_features(values, has_ids=ids is not None and not is_index)
        return table

    def bad_cell(self, row: int, column: int, cell: str, hint: str = "") -> ValueError:
        fault = f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty"
        hint = hint or f"; mend it, or leave the column out with {self._flag('drop', column)}"
        return ValueError(f"row {row}, {self._name(column)}: {fault}{hint}")

    def _extra(self, j: int, cells: list[str], rows: Sequence[int], decimal: str) -> np.ndarray:
        """Floats, or words if the column holds labels or is mostly words."""
        is_words = j == self.label or 2 * sum(map(is_value, cells)) < len(cells)
        column = np.array(cells if is_words else [number(cell, decimal) for cell in cells])
        if (bad := column == "" if is_words else ~np.isfinite(column)).any():
            raise self.bad_cell(rows[bad.argmax()], j, cells[bad.argmax()], "; mend it")
        return column

    def _choose_ids(self, text: dict[int, list[str]]) -> int | None:
        """The first column of mostly distinct names; an index of integers is the last resort."""
        candidates = [
            j
            for j, cells in text.items()
            if j != self.label
            and not _LABEL.fullmatch(self.headings[j])
            and (
                self.headings[j].lower() == "id"
                or (j in self.indexes and not self.headings[j])
                or (2 * len(set(cells) - {""}) > len(cells) and not _has_fractions(cells))
            )
        ]
        return min(
            candidates, key=lambda j: j in self.indexes and all_integers(text[j]), default=None
        )

    def _choose_labels(
        self, text: dict[int, list[str]], id_at: int | None, rows: Sequence[int]
    ) -> int | None:
        """The only column of words that remains, or the only one named like labels."""
        words = []
        for j, cells in text.items():
            if j in (id_at, self.label) or (j in self.indexes and all_integers(cells)):
                continue
            if all(map(is_number, cells)):
                raise self._doubt(j, "is named like ids")
            if _has_fractions(cells):  # a feature with many faults
                at = next(i for i, cell in enumerate(cells) if not is_number(cell))
                raise self.bad_cell(rows[at], j, cells[at])
            words.append(j)
        words = [j for j in words if _LABEL.fullmatch(self.headings[j])] or words
        return words[0] if self.label is None and len(words) == 1 else self.label

    def _refuse_doubtful_features(self, values: np.ndarray, *, has_ids: bool) -> None:
        if len(self.numeric) == 1:
            return
        whole = [bool((column == np.rint(column)).all()) for column in values.T]
        distinct = [
            is_whole and 5 <= len(column) == len(np.unique(column))
            for is_whole, column in zip(whole, values.T, strict=True)
        ]
        are_few = sum(distinct) <= min(_MOST_ID_COLUMNS, len(distinct) // 2)
        for at, j in enumerate(self.numeric):
            if j in self.kept or not whole[at]:
                continue
            if _LABEL.fullmatch(self.headings[j]):
                raise self._doubt(j, "is named like labels")
            if not distinct[at]:
                continue
            column = values[:, at]
            if column.max() - (len(column) - 1) == column.min():
                raise self._doubt(j, "numbers the rows")
            leads = at == 0 and not has_ids
            if are_few or (leads and (not all(whole) or (column[1:] > column[:-1]).all())):
                raise self._doubt(j, "holds a different integer in every row, as ids do")

    def _doubt(self, column: int, reason: str) -> ValueError:
        return ValueError(
            f"{self._name(column)} {reason}; pass {self._flag('id-column', column)}, "
            f"{self._flag('label-column', column)}, {self._flag('drop', column)} "
            f"or, if it is a feature, {self._flag('keep', column)}"
        )

    def _find(self, names: Iterable[str | None]) -> list[int]:
        found = []
        for name in filter(None, names):
            matches = [j for j, heading in self.headings.items() if heading == name]
            if not matches and name.isdecimal() and int(name) - 1 in self.headings:
                matches = [int(name) - 1]
            if not matches and name not in self.source.options.optional:
                known = ", ".join(h or str(j + 1) for j, h in list(self.headings.items())[:12])
                raise ValueError(f"no column {name!r}; the columns begin {known}")
            found += matches
            self.found.update([name] if matches else [])
        return found

    def _name(self, column: int) -> str:
        heading = self.headings[column]
        return f"column {heading!r}" if heading else f"column {column + 1}"

    def _flag(self, name: str, column: int) -> str:
        # A position that is also some column's heading is written 01, which is not.
        position = str(column + 1)
        position = f"0{position}" if position in self.headings.values() else position
        heading = self.headings[column]
        return self.source.flag(name, heading if heading and "," not in heading else position)


def counts_rows(ids: Sequence[str]) -> bool:
    """Whether the ids are 0, 1, 2, ... or 1, 2, 3, ..."""
    return ids[0] in ("0", "1") and all(name == str(i) for i, name in enumerate(ids, int(ids[0])))


def _has_fractions(cells: list[str]) -> bool:
    return any(number(cell.replace(",", ".")) % 1 > 0 for cell in cells)


def _plain_ids(cells: list[str]) -> tuple[str, ...]:
    """The ids, with integers that were saved as floats (3.0, 3.0e+00) spelled as integers."""
    if all("." in cell and number(cell).is_integer() for cell in cells):
        return tuple(str(int(number(cell))) for cell in cells)
    return tuple(cells)

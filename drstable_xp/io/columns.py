"""Decide which columns are features, which name the rows, and which groups them."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from drstable_xp.inputs import warn
from drstable_xp.io.cells import (
    all_integers,
    as_text,
    has_fractions,
    is_id_heading,
    is_index_heading,
    is_label_heading,
    is_number,
    is_value,
    is_vector,
    listed,
    number,
    shown,
)
from drstable_xp.io.doubts import bookkeeping, counts_constants, doubts, may_end_in_classes
from drstable_xp.io.footers import first_summary
from drstable_xp.io.ids import choose_ids, plain_ids
from drstable_xp.io.options import Declared, Source
from drstable_xp.io.pairs import lists_pairs
from drstable_xp.io.table import Table
from drstable_xp.matching import counts_rows

_WRITTEN = re.compile(
    r"(id,)?(label,)?(dim\d+(,dim\d+)*|weight_.*,weight_[^,]*|weight_[^,]*)"
)  # by writing_array
_Text = dict[int, list[str]]


class Columns:
    """The columns of one file, by position from 0.

    The headings decide which columns a reader must deliver as numbers (`numeric`) and which as
    text (`text`). `table` then settles what the contents alone can tell.
    """

    def __init__(
        self,
        headings: dict[int, str],
        numeric: Collection[int],
        source: Source,
        declared: Declared,
        *,
        header: bool,
    ) -> None:
        self.headings, self.source, self.header = headings, source, header
        self.declared = declared
        self.found: set[str] = set()
        options = source.options
        self.key = self._find_key(options.id_column)
        self.label = next(iter(self._find([options.label_column])), None)
        written = _WRITTEN.fullmatch(",".join(headings.values()))
        if self.label is None and written and written[2]:
            self.label = self._find(["label"])[0]
        self.is_ours = bool(written)
        self.wanted = {name: j for name in options.wanted for j in self._find([name])}
        self.kept, chosen = self._find(options.keep), {*self.key, self.label}
        unused = [j for j in declared.unused if j not in chosen and j not in self.kept]
        self.dropped = {*self._find(options.drop), *unused}
        self.indexes = [
            j
            for j, name in headings.items()
            if header and is_index_heading(name) and (name or j == min(headings))
        ]
        named = [j for j, name in headings.items() if is_id_heading(name)]
        words = {*self.indexes, *named, *declared.key, *declared.text}
        aside = chosen | words.union(headings.keys() - set(numeric)).difference(self.kept)
        self.aside = [j for j in headings if j in aside and j not in self.dropped]
        self.text = sorted({*self.aside, *self.dropped, *self.wanted.values()})
        self.numeric = [j for j in headings if j not in aside and j not in self.dropped]
        if not self.numeric and not options.covariates:
            raise ValueError(
                "no column of numbers is left beside the ids and labels; "
                f"name the features with {source.flag('keep', 'COLUMN')}"
            )

    def table(
        self,
        values: np.ndarray,
        cells: _Text,
        rows: Sequence[int],
        notes: list[str],
        decimal: str = ".",
    ) -> Table:
        """Assemble the table; `rows` are the rows' numbers in the file."""
        text, options = {j: cells[j] for j in self.aside}, self.source.options
        if values.shape[1] == len(self.numeric) == len(values) + 1 and not self.key:
            side = list(map(as_text, values[:, 0].tolist()))
            if set(side) == {self.headings[j] for j in self.numeric[1:]}:
                # A distance table whose labels are numbers.
                self.key, values = [self.numeric.pop(0)], values[:, 1:]
                text[self.key[0]] = side
        if options.last_row is None and not self.declared.exact:
            self._refuse_summaries(values, {} if self.is_ours else text, rows)
        if self.declared.section in self.dropped:
            self._refuse_sections(cells[self.declared.section], rows)
        key = [j for j in self.key if j in text]
        if not self.key:
            free = {j: cells for j, cells in text.items() if j != self.label}
            key = choose_ids(free, self.headings, self.indexes, self.declared.key)
        ids, labels = self._ids(key, text, rows), None
        label_at = self._choose_labels(text, key, rows)
        if key:
            notes.append("ids from " + " and ".join(map(self.name, key)))
        if label_at in text:
            labels = tuple(text[label_at])
            notes.append(f"labels from {self.name(label_at)}")
        is_default = len(key) == 1 and key[0] in self.indexes and all_integers(ids or ())
        names = [self.headings[j] for j in self.numeric]
        is_square = len(values) == len(names) and (
            np.count_nonzero(values.diagonal()) <= 1 or set(names) == set(ids or ())
        )
        if not (self.kept or self.declared.exact) and (not key or is_default):
            ends = [cells for j, cells in text.items() if j not in key]
            if lists_pairs(ends, values, has_header=self.header):
                raise ValueError(
                    "each row is a pair of samples; save the distances as a square or a triangle"
                )
        if len(names) > 1 and not (self.declared.exact or self.is_ours or is_square):
            values = self._features(values, notes, has_ids=bool(key) and not is_default)

        wanted, unused = self.wanted, {*text, *self.dropped} - {*key, label_at}
        if options.covariates:
            words = [j for j in text if j not in key and j not in self.indexes]
            wanted = {self.headings[j] or str(j + 1): j for j in words}
            unused -= set(words)
        if left := sorted(unused):
            notes.append(f"left out {self._names(left)}")
        has_names = self.header and values.shape[1] == len(self.numeric)
        others = {j: x for j, x in (cells | text).items() if j not in self.numeric}
        others = {j: x for j, x in others.items() if not counts_rows(tuple(x))}
        indexes = (tuple(x) for j, x in others.items() if j in self.indexes and j in unused)
        return self.source.table(
            values,
            notes,
            ids=ids,
            labels=labels,
            columns=tuple(self.headings[j] for j in self.numeric) if has_names else None,
            known=frozenset({*self.found, *names, *(self.headings[j] for j in self.text)}),
            extra={name: self._extra(j, cells[j], rows, decimal) for name, j in wanted.items()},
            text={self.headings[j] or f"#{j + 1}": x for j, x in others.items()},
            index=next(filter(all_integers, indexes), None),
            kept=frozenset(self.headings[j] for j in self.kept),
            numbered=is_default and not self.key and counts_rows(ids),
        )

    def bad_cell(self, row: int, column: int, cell: str, hint: str = "") -> ValueError:
        fault = f"{shown(cell)} is not a finite number" if cell else "the cell is empty"
        hint = hint or f"; mend it, or leave the column out with {self._flag('drop', column)}"
        return ValueError(f"row {row}, {self.name(column)}: {fault}{hint}")

    def name(self, column: int) -> str:
        heading = self.headings[column]
        return f"column {shown(heading)}" if heading else f"column {column + 1}"

    def _extra(self, j: int, cells: list[str], rows: Sequence[int], decimal: str) -> np.ndarray:
        """Floats, or words if the column holds labels or is mostly words."""
        is_words = j == self.label or j in self.declared.text
        is_words = is_words or 2 * sum(map(is_value, cells)) < len(cells)
        column = np.array(cells if is_words else [number(cell, decimal) for cell in cells])
        if (bad := column == "" if is_words else ~np.isfinite(column)).any():
            raise self.bad_cell(rows[bad.argmax()], j, cells[bad.argmax()], "; mend it")
        return column

    def _ids(self, key: list[int], text: _Text, rows: Sequence[int]) -> tuple[str, ...] | None:
        for j in key:
            if "" in text[j]:
                raise self.bad_cell(rows[text[j].index("")], j, "")
        parts = [plain_ids(text[j]) for j in key]
        return tuple(map("/".join, zip(*parts, strict=True))) if key else None

    def _choose_labels(self, text: _Text, key: list[int], rows: Sequence[int]) -> int | None:
        """The only column of words that remains, or the only one named like labels."""
        words = []
        for j, cells in text.items():
            if j in (*key, self.label) or (j in self.indexes and all_integers(cells)):
                continue
            if is_vector(cells[0]):
                raise ValueError(
                    f"{self.name(j)} holds vectors as text; save the table as Parquet or, if they "
                    f"are not the data, pass {self._flag('drop', j)}"
                )
            if j in self.declared.key and all(map(is_number, cells)):
                continue
            if j not in self.declared.text and all(map(is_number, cells)):
                raise self._doubt([j], "is named like ids")
            if j not in self.declared.text and has_fractions(cells):  # a feature with many faults
                at = next(i for i, cell in enumerate(cells) if not is_number(cell))
                raise self.bad_cell(rows[at], j, cells[at])
            are_names = len(cells) >= 10 and 2 * len(set(cells)) > len(cells)
            if not are_names or is_label_heading(self.headings[j]):
                words.append(j)
        words = [j for j in words if is_label_heading(self.headings[j])] or words
        return words[0] if self.label is None and len(words) == 1 else self.label

    def _features(self, values: np.ndarray, notes: list[str], *, has_ids: bool) -> np.ndarray:
        """The values less the bookkeeping, unless a column may be ids or labels."""
        options = self.source.options
        headings = [self.headings[j] for j in self.numeric]
        flat = bookkeeping(values, headings, coordinates=options.coordinates)
        flat = [at for at in flat if self.numeric[at] not in self.kept]
        if flat and not (options.transpose or options.covariates):
            left = [self.numeric[at] for at in flat]
            if counts_constants(options.metric):
                warn(
                    f"{self.source}: {options.metric} distances depend on the constant "
                    f"{self._names(left)}; pass {self._flag('drop', left[0])} if that is no "
                    f"feature, else {self._flag('keep', left[0])}"
                )
            else:
                notes.append(f"left out as constant {self._names(left)}")
                self.numeric = [j for j in self.numeric if j not in left]
                values = np.delete(values, flat, axis=1)
        headings = [self.headings[j] for j in self.numeric]
        found = doubts(
            values,
            headings,
            has_ids=has_ids,
            coordinates=options.coordinates,
            transposed=options.transpose,
        )
        if doubted := [
            (self.numeric[at], x) for at, x in found if self.numeric[at] not in self.kept
        ]:
            reason = doubted[0][1]
            raise self._doubt([j for j, other in doubted if other == reason], reason)
        last = self.numeric[-1]
        is_data = not (options.coordinates or options.transpose or options.covariates)
        if is_data and last not in self.kept and may_end_in_classes(values, headings):
            warn(
                f"{self.source}: {self.name(last)} has no heading and holds a few integers; pass "
                f"{self._flag('label-column', last)} if they are classes, else "
                f"{self._flag('keep', last)}"
            )
        return values

    def _refuse_summaries(self, values: np.ndarray, text: _Text, rows: Sequence[int]) -> None:
        if (at := first_summary(values, text.values())) is not None:
            flag = self.source.flag
            raise ValueError(
                f"row {rows[at]} looks like a total or another summary; pass "
                f"{flag('last-row', rows[at] - 1)} to stop above it or, if all rows are samples, "
                f"{flag('last-row', rows[-1])}"
            )

    def _refuse_sections(self, cells: list[str], rows: Sequence[int]) -> None:
        if at := next((i for i, cell in enumerate(cells) if cell != cells[0]), 0):
            raise ValueError(
                f"row {rows[at]} begins a second table, for {shown(cells[at])}; pass "
                f"{self.source.flag('last-row', rows[at] - 1)} to read that for {shown(cells[0])}"
            )

    def _doubt(self, columns: list[int], reason: str) -> ValueError:
        column, *others = columns
        ways = "id-column", "label-column", "drop"
        return ValueError(
            f"{self.name(column)} {reason}; pass {', '.join(self._flag(x, column) for x in ways)} "
            f"or, if it is a feature, {self._flag('keep', column)}"
            + f"; the same goes for {self._names(others)}"
            * bool(others)
        )

    def _find_key(self, name: str | None) -> list[int]:
        """One column, or several with commas between."""
        if not name or "," not in name or name in self.headings.values():
            return self._find([name])[:1]
        return [j for part in name.split(",") for j in self._find([part])[:1]]

    def _find(self, names: Iterable[str | None]) -> list[int]:
        found = []
        for name in filter(None, names):
            matches = [j for j, heading in self.headings.items() if heading == name]
            if not matches and name.isdecimal() and int(name) - 1 in self.headings:
                matches = [int(name) - 1]
            if not matches and name not in self.source.options.optional:
                known = listed([h or str(j + 1) for j, h in self.headings.items()])
                raise ValueError(f"no column {shown(name)}; the columns begin {known}")
            found += matches
            self.found.update([name] if matches else [])
        return found

    def _names(self, columns: list[int]) -> str:
        more = f" and {len(columns) - 8:,} more" * (len(columns) > 8)
        return ", ".join(map(self.name, columns[:8])) + more

    def _flag(self, name: str, column: int) -> str:
        # A position that is also some column's heading is written 01, which is not.
        position, headings = str(column + 1), list(self.headings.values())
        position = f"0{position}" if position in headings else position
        heading = self.headings[column]
        is_plain = re.fullmatch("[^,]{1,40}", heading) and heading.isprintable()
        return self.source.flag(
            name, heading if is_plain and headings.count(heading) == 1 else position
        )

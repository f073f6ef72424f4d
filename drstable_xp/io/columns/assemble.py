"""Make a table of a file's columns, or say what stands in the way."""

from functools import partial

import numpy as np

from drstable_xp.core.frames import stacked
from drstable_xp.core.matching import counts_rows
from drstable_xp.io.cells import all_integers, counted, mostly_values, number
from drstable_xp.io.columns.doubts import bookkeeping, counts_constants, doubts, second_key
from drstable_xp.io.columns.footers import first_summary
from drstable_xp.io.columns.gaps import refuse_gaps
from drstable_xp.io.columns.roles import Roles, assign_roles, choose_label, doubt
from drstable_xp.io.distances import from_triangle, lists_pairs
from drstable_xp.io.frame import Frame
from drstable_xp.io.table import Table


def as_table(frame: Frame) -> Table:
    source = frame.source
    roles = assign_roles(frame)
    if roles.vectors is not None:
        values = _vectors(frame, roles.vectors)
        frame.notes.append(f"vectors from {frame.name(roles.vectors)}")
        return _assembled(frame, roles, values)
    if not roles.features and not source.options.covariates:
        raise ValueError(
            "no column of numbers is left beside the ids and labels; "
            f"name the features with {source.flag('keep', 'COLUMN')}"
        )
    values = frame.values(roles.features)
    headings = [frame.headings[j] for j in roles.features]
    side = frame.cells(roles.key[0]) if roles.key else []
    if triangle := from_triangle(values, side, headings):
        square, ids = triangle
        notes = [*frame.notes, f"ids from {frame.name(*roles.key)}", "filled by symmetry"]
        return source.table(square, notes, ids=ids, columns=ids, distances=True)

    refuse_gaps(frame, roles.features, values)
    is_square = len(values) == len(headings) and (
        np.count_nonzero(values.diagonal()) <= 1 or set(headings) == set(side)
    )
    if not (frame.declared.exact or is_square):
        _refuse_other_rows(frame, roles, values)
        if len(headings) > 1 and not roles.is_ours:
            values = _features(frame, roles, values)
    return _assembled(frame, roles, values)


def ids_of(frame: Frame, key: list[int]) -> tuple[str, ...] | None:
    """Each row's name. The parts of a key are joined by slashes."""
    parts = [plain_names(frame.filled_cells(j)) for j in key]
    return tuple(map("/".join, zip(*parts, strict=True))) if key else None


def plain_names(cells: list[str]) -> list[str]:
    """The names, with integers that were saved as floats (3.0, 3.0e+00) spelled as integers."""
    if all("." in cell and number(cell).is_integer() for cell in cells):
        return [str(int(number(cell))) for cell in cells]
    return cells


def _assembled(frame: Frame, roles: Roles, values: np.ndarray) -> Table:
    source, headings, notes = frame.source, frame.headings, frame.notes
    ids = ids_of(frame, roles.key)
    labels = None
    if roles.key:
        notes.append("ids from " + " and ".join(map(frame.name, roles.key)))
    elif frame.numbered:
        ids = tuple(map(str, range(len(values))))
    if roles.label in roles.words:
        labels = tuple(frame.cells(roles.label))
        notes.append(f"labels from {frame.name(roles.label)}")

    wanted = {name: j for name in source.options.wanted for j in frame.find(name)}
    if source.options.covariates:
        words = [j for j in roles.words if j not in roles.key and j not in roles.indexes]
        wanted = {headings[j] or str(j + 1): j for j in words}
    others = sorted(headings.keys() - {*roles.features, *frame.vectors, roles.vectors})
    used = {*roles.features, roles.vectors, *roles.key, roles.label, *roles.constant}
    used.update(wanted.values() if source.options.covariates else ())
    if left := [j for j in headings if j not in used]:
        notes.append(f"left out {frame.name(*left)}")
    if roles.constant:
        notes.append(f"left out as constant {frame.name(*roles.constant)}")

    text = {headings[j] or f"#{j + 1}": frame.cells(j) for j in others}
    indexes = [tuple(frame.cells(j)) for j in roles.indexes if j in left]
    has_names = frame.header_row and roles.vectors is None
    is_default = _has_default_index(frame, roles) and not source.options.id_column
    is_named = roles.vectors is not None and source.entry == headings[roles.vectors]
    return source.table(
        values,
        notes,
        ids=ids,
        labels=labels,
        columns=tuple(headings[j] for j in roles.features) if has_names else None,
        positions=roles.features,
        types=[frame.numbers.get(j, values).dtype for j in roles.features],
        known=frozenset(name for name in source.options.optional if frame.find(name)),
        extra={name: _extra(frame, roles, j) for name, j in wanted.items()},
        text={name: cells for name, cells in text.items() if not counts_rows(tuple(cells))},
        index=next(filter(all_integers, indexes), None),
        kept=frozenset(headings[j] for j in roles.kept),
        constant=tuple(headings[j] for j in roles.constant),
        numbered=(is_default or not roles.key) and counts_rows(ids),
        **({"name": source.entry} if is_named else {}),
    )


def _has_default_index(frame: Frame, roles: Roles) -> bool:
    is_index = len(roles.key) == 1 and roles.key[0] in roles.indexes
    return is_index and all_integers(frame.cells(roles.key[0]))


def _features(frame: Frame, roles: Roles, values: np.ndarray) -> np.ndarray:
    """The values, less the columns that prove to be no features. Any in doubt is asked about."""
    options, kept = frame.source.options, {*roles.kept, *frame.grouped}
    has_ids = bool(roles.key) and not _has_default_index(frame, roles)
    columns = dict(zip(roles.features, values.T, strict=True))

    if not (options.transpose or options.covariates):
        constant = [j for j in bookkeeping(frame, columns) if j not in kept]
        if constant and counts_constants(options.metric):
            raise ValueError(
                f"{options.metric} distances depend on the constant {frame.name(*constant)}; pass "
                f"{frame.flag('drop', *constant)} if that is no feature, else "
                + frame.flag("keep", *constant)
            )
        roles.constant = constant
        for j in constant:
            del columns[j]
        words = [j for j in roles.words if j not in roles.indexes]
        repeats = len(roles.key) == 1 and len(set(frame.cells(roles.key[0]))) < len(values)
        needs_key = not options.id_column and (repeats or not has_ids)
        if needs_key and (key := second_key(frame, columns, words, kept)):
            roles.key = sorted(key)
            has_ids = True
            del columns[key[1]]
            if roles.label is None:
                roles.label = choose_label(frame, roles)

    if doubted := [(j, why) for j, why in doubts(frame, columns, has_ids) if j not in kept]:
        reason = doubted[0][1]
        raise doubt(frame, [j for j, why in doubted if why == reason], reason)
    if len(columns) == len(roles.features):
        return values
    roles.features = list(columns)
    return frame.values(roles.features)


def _vectors(frame: Frame, j: int) -> np.ndarray:
    where = partial(frame.place, j=j)
    cells = frame.vectors_in(j)
    values = cells if isinstance(cells, np.ndarray) else stacked(cells, where)
    finite = np.isfinite(values.min(axis=1)) & np.isfinite(values.max(axis=1))
    if not finite.all():
        raise ValueError(
            f"{where(int(finite.argmin()))}: a number is missing or not finite, as in "
            f"{counted(int((~finite).sum()), 'row')} in all; save the vectors in full"
        )
    return values


def _extra(frame: Frame, roles: Roles, j: int) -> np.ndarray:
    """Floats, or words if the column holds labels or is mostly words."""
    is_code = j == roles.label or (j in roles.words and j not in frame.numbers)
    if is_code or j in frame.declared.words or not mostly_values(frame.cells(j)):
        return np.array(frame.filled_cells(j))
    values = frame.values([j]).astype(np.float64)
    refuse_gaps(frame, [j], values)
    return values[:, 0]


def _refuse_other_rows(frame: Frame, roles: Roles, values: np.ndarray) -> None:
    """Rows that are no samples: summaries at the end, or pairs throughout."""
    source, rows = frame.source, frame.rows
    names = [] if roles.is_ours else [frame.cells(j) for j in roles.words]
    if source.options.last_row is None and (at := first_summary(values, names)) is not None:
        raise ValueError(
            f"row {rows[at]} looks like a total or another summary; pass "
            f"{source.flag('last-row', rows[at] - 1)} to stop above it or, if all rows are "
            f"samples, {source.flag('last-row', rows[-1])}"
        )
    if not (roles.kept or roles.is_ours) and (not roles.key or _has_default_index(frame, roles)):
        ends = [frame.cells(j) for j in roles.words if j not in roles.key]
        if lists_pairs(ends, values, has_header=bool(frame.header_row)):
            raise ValueError(
                "each row is a pair of samples; save the distances as a square or a triangle"
            )

"""Give each column its role, by the flags, the file's form, the headings and the types."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from drstable_xp.core.frames import are_vectors
from drstable_xp.io.cells import (
    HEAD_ROWS,
    all_integers,
    are_codes,
    has_fractions,
    is_id_heading,
    is_index_heading,
    is_label_heading,
    is_number,
    is_vector,
    listed,
    mostly_values,
    shown,
    vector,
)
from drstable_xp.io.frame import Frame
from drstable_xp.io.source import Source

_WRITTEN = re.compile(  # the headings of the commands' own outputs
    r"(id,)?(label,)?(dim\d+(,dim\d+)*(?P<placed>,kept,p_value)?|weight_.*,weight_[^,]*|weight_[^,]*"
    r"|rank,score(,(\w+_)?(low|high)|,filled|,consensus,mean,pca,eigenmaps,spread,disputed|,hinges_on)*"
    r"|trustworthiness,continuity,misplaced)"
)


@dataclass
class Roles:
    """Columns by position from 0. Any that has no role is left out."""

    features: list[int]
    vectors: int | None  # a column of vectors, which stands in place of the features
    key: list[int]  # they name the rows together
    label: int | None
    words: list[int]  # all that are neither features nor dropped, with the key and the label
    indexes: list[int]  # those that are headed as pandas and R head their row numbers
    kept: list[int]  # those that the flags declare to be features
    is_ours: bool  # a command wrote the file
    constant: Collection[int] = ()


def assign_roles(frame: Frame, samples: Collection[str] = ()) -> Roles:
    """The roles in data, an embedding, covariates or labels. `samples` are ids to look for."""
    options, declared, headings = frame.source.options, frame.declared, frame.headings
    key = _named_key(headings, frame.source)
    label = next(iter(frame.find(options.label_column)), None)
    written = _WRITTEN.fullmatch(",".join(headings.values()))
    if label is None and written and written[2]:
        label = frame.find("label")[0]
    kept = [] if options.labels else frame.find(*options.keep)
    chosen = {*key, label}
    dropped = {*frame.find(*options.drop), *(set(declared.unused) - chosen - set(kept))}
    if written and written["placed"] and options.coordinates:
        dropped.update(set(frame.find("kept", "p_value")) - set(kept))
    free = [j for j in headings if j not in dropped and j not in chosen]

    indexes = [j for j in headings if frame.header_row and _is_index(frame, j)]
    aside = {*indexes, *declared.key, *declared.words}
    aside.update(j for j, name in headings.items() if is_id_heading(name) and name != "index")
    vectors = [j for j in free if j not in aside and _holds_vectors(frame, j)]
    stored = any(j in frame.numbers and j not in aside for j in headings)
    features = [
        j
        for j in free
        if not options.labels and j not in vectors
        if j in kept or (j not in aside and _holds_numbers(frame, j, beside_numbers=stored))
    ]
    no_words = {*features, *vectors, *dropped}
    words = [j for j in headings if j not in no_words]
    data = None if options.labels else _choose_vectors(frame, vectors, features, kept)

    roles = Roles(features, data, key, label, words, indexes, kept, is_ours=bool(written))
    if not key and not (options.labels and len(words) == 1):
        roles.key = _choose_key(frame, roles, samples)
    if data is not None:  # no number is then a feature, and the first may name the rows
        first = [j for j in features[:1] if j == min(headings) and all_integers(frame.cells(j))]
        roles.key = roles.key or [j for j in first if len(set(frame.cells(j))) == len(frame.rows)]
        roles.features = []
    if label is None:
        roles.label = choose_label(frame, roles)
    return roles


def may_be_names(headings: dict[int, str], source: Source) -> set[int]:
    """The columns whose spelling matters even if they hold numbers, as 007 does."""
    options = source.options
    first = min(headings)
    named = source.find(headings, [options.label_column, *options.drop])
    for j, name in headings.items():
        is_index = is_index_heading(name) and (name or (j == first and any(headings.values())))
        if is_index or is_id_heading(name) or name == "label":
            named.append(j)
    return {*named, *_named_key(headings, source)}


def _named_key(headings: dict[int, str], source: Source) -> list[int]:
    """One column, or several with commas between."""
    name = source.options.id_column or ""
    parts = [name] if name in headings.values() else name.split(",")
    return [j for part in parts for j in source.find(headings, [part])[:1]]


def _is_index(frame: Frame, j: int) -> bool:
    heading = frame.headings[j]
    is_first = j == next(iter(frame.headings))
    if heading == "index" and not is_first:  # such as an index of prices
        return not has_fractions(frame.cells(j))
    return is_index_heading(heading) and (bool(heading) or is_first)


def _holds_numbers(frame: Frame, j: int, *, beside_numbers: bool) -> bool:
    """Digits that are stored as text, while other numbers are not, may be codes instead."""
    if j in frame.numbers:
        return True
    first = [cell for cell in frame.cells(j)[:HEAD_ROWS] if cell]
    if not (first and mostly_values(first)):
        return has_fractions(frame.cells(j))  # a feature with many faults
    return not (beside_numbers and are_codes(first))


def _holds_vectors(frame: Frame, j: int) -> bool:
    if j in frame.vectors or j in frame.numbers:
        return j in frame.vectors
    first = [cell for cell in frame.cells(j)[:20] if cell]
    return all(map(is_vector, first)) and are_vectors(list(map(vector, first)))


def _choose_vectors(
    frame: Frame, vectors: list[int], features: list[int], kept: list[int]
) -> int | None:
    """The column of vectors that is the data: the one that was named, or else the only one."""
    source, names = frame.source, [frame.headings[j] for j in vectors]
    if named := [j for j in vectors if j in kept or frame.headings[j] == source.entry]:
        return named[0]
    if source.entry and frame.is_typed:
        raise ValueError(f"no column of vectors named {shown(source.entry)}")
    if not vectors:
        return None
    first = vectors[0]
    if len(vectors) > 1:
        raise ValueError(
            f"name one of the vectors {listed(names)}, as in {frame.flag('keep', first)}"
        )
    length = next(len(x) for x in frame.vectors_in(first) if hasattr(x, "__len__") and len(x))
    axes = [j for j in features if source.options.coordinates and has_fractions(frame.cells(j))]
    if len(features) >= max(length, 2) or len(axes) > 1:
        raise ValueError(
            f"the data may be the vectors in {shown(names[0])} or the numbers beside them; pass "
            f"{frame.flag('keep', first)} for the vectors, or {frame.flag('drop', first)}"
        )
    return first


def _choose_key(frame: Frame, roles: Roles, samples: Collection[str]) -> list[int]:
    """A column that never repeats, or else the declared key, or else one that seldom repeats."""
    text = {j: frame.cells(j) for j in roles.words if j != roles.label}
    declared = [j for j in frame.declared.key if j in text]
    distinct = {j: len(set(cells) - {""}) / len(cells) for j, cells in text.items()}
    known = {j: len(set(samples).intersection(text[j])) if samples else 0 for j in text}

    def may_name(j: int) -> bool:
        heading = frame.headings[j]
        if heading.lower() == "id" or (j in roles.indexes and not heading):
            return True
        if distinct[j] <= 0.5 or j in declared or known[j]:
            return distinct[j] > 0.5
        if is_label_heading(heading):  # mothur calls each sample a group
            return distinct[j] == 1 and len(text[j]) >= 10 and not any(map(is_number, text[j]))
        return not has_fractions(text[j])

    def rank(j: int) -> tuple[int, bool, bool, bool, int]:
        """Names come before row numbers. Of a declared key's columns, the last is the finest."""
        is_index = (j in roles.indexes or declared == [j]) and all(
            map(is_number, text[j][:HEAD_ROWS])
        )
        is_group = is_label_heading(frame.headings[j]) and j not in declared
        return -known[j], is_group, distinct[j] < 1, is_index, -j if j in declared else 0

    best = sorted(filter(may_name, text), key=rank)[:1]
    if len(declared) > 1 and not (best and distinct[best[0]] == 1):
        rows = list(zip(*(text[j] for j in declared), strict=True))
        return declared if len(set(rows)) == len(rows) else best
    return best


def choose_label(frame: Frame, roles: Roles) -> int | None:
    """The only column of repeating words that remains, or the only one named like labels."""
    is_wanted, others = frame.source.options.labels, []
    for j in roles.words:
        first = frame.cells(j)[:HEAD_ROWS]
        is_index = j in roles.indexes and all_integers(first) and len(frame.headings) > 1
        is_level = j in frame.declared.key and all(map(is_number, first))
        if j in roles.key or is_index or is_level or not any(frame.cells(j)):
            continue
        if j in frame.numbers and not is_wanted:
            raise doubt(frame, [j], "is named like ids")
        others.append(j)

    def repeats(j: int) -> bool:
        return len(frame.rows) < 10 or 2 * len(set(frame.cells(j))) <= len(frame.rows)

    found = [j for j in others if is_label_heading(frame.headings[j])]
    found = found or list(filter(repeats, others)) or (others if is_wanted else [])
    if is_wanted and len(found) != 1:
        names = [frame.headings[j] or str(j + 1) for j in found]
        raise ValueError(
            f"name the labels with {frame.source.flag('label-column', 'COLUMN')}; "
            f"there {f'are {listed(names)}' if names else 'is only a column of ids'}"
        )
    return found[0] if len(found) == 1 else None


def doubt(frame: Frame, columns: list[int], reason: str) -> ValueError:
    """Ask for the role of some columns of numbers."""
    first, *others = columns
    ways = ", ".join(frame.flag(name, first) for name in ("id-column", "label-column", "drop"))
    return ValueError(
        f"{frame.name(first)} {reason}; pass {ways} or, if it is a feature, "
        + frame.flag("keep", first)
        + (f"; the same goes for {frame.name(*others)}" if others else "")
    )

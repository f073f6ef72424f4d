"""Ids and labels that look alike."""

import warnings
from dataclasses import replace
from unicodedata import normalize

from drstable_xp.errors import DrStableWarning
from drstable_xp.io.table import Table


def with_tidy_names(table: Table) -> Table:
    """Names in one Unicode form, with a warning if two labels may be one, mistyped."""
    ids, labels = (x and tuple(normalize("NFC", s) for s in x) for x in (table.ids, table.labels))
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels or ()):
        first = spellings.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
        if first != label:
            message = f"{table.path}: the labels {first!r} and {label!r} count as two groups"
            warnings.warn(message, DrStableWarning, stacklevel=3)
            break
    return replace(table, ids=ids, labels=labels)

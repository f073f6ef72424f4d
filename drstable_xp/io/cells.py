"""What a single cell of text holds."""

import math
import re
from collections.abc import Iterable, Sequence

_TRUTHS = {"True": 1.0, "TRUE": 1.0, "true": 1.0, "False": 0.0, "FALSE": 0.0, "false": 0.0}
_MISSING = re.compile(r"NA|N/A|n/a|NaN|nan|NULL|null|None|[-?.]|[-+]?[Ii]nf|#[A-Z/0]+[!?]|#N/A")
_DRESSED = re.compile(r"[^\w#]*\d[\d.,'\u2019\s]*([eE][-+]?\d+)?(\W*|\s\S{1,4})")
_INTEGER = re.compile(r"-?\d+")
_ID = re.compile(
    r"(?i:(.*[\W_])?(id|idx)|(row|sample|cell|subject|patient)[\W_]?(id|names?|no|number)?"
    r"|name|barcode|index)|.*[a-z]I[Dd]"
)
_LABEL = re.compile(r"(?i)labels?|class|target|cluster|group|category|batch|leiden|louvain")
_INDEX = re.compile(r"|#|index|level_\d|Unnamed: [\d.]+|\.\.\.\d|__index_level_\d__")
_VECTOR = re.compile(r"\[\s*-?\d+\.[-+\d.e]*([,\s]+[-+\d.e]+)+\s*\]")
_FORMULA = re.compile(r"'*[-=+@\t\r]")


class Text(str):
    """A cell that its file marks as text, by quotation marks or by its type."""

    __slots__ = ()


def number(cell: str, decimal: str = ".") -> float:
    """The cell's value, or NaN if it holds no number."""
    if "_" in cell or (decimal == "," and "." in cell):
        return math.nan
    try:
        return float(cell.replace(decimal, ".").replace("−", "-"))
    except ValueError:
        return _TRUTHS.get(cell, math.nan)


def is_number(cell: str) -> bool:
    """Whether the cell holds a number, with either decimal mark."""
    return math.isfinite(number(cell.replace(",", ".")))


def is_value(cell: str) -> bool:
    """Whether the cell stands for a number, even one that cannot be used: NA, 12%, $1,200."""
    return is_number(cell) or bool(_MISSING.fullmatch(cell) or _DRESSED.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return not cell or bool(_MISSING.fullmatch(cell))


def is_vector(cell: str) -> bool:
    return bool(_VECTOR.fullmatch(cell))


def has_fractions(cells: Iterable[str]) -> bool:
    return any(number(cell.replace(",", ".")) % 1 > 0 for cell in cells)


def are_codes(cells: Sequence[str]) -> bool:
    """Whether digits that are marked as text are names or groups, and not measurements."""
    repeat = 4 * len(set(cells)) <= len(cells) and not any("," in cell for cell in cells)
    return repeat or all_integers(filter(None, cells))


def is_label_heading(cell: str) -> bool:
    return bool(_LABEL.fullmatch(cell))


def series_of(heading: str) -> str:
    """What the headings of a series have in common: PC for PC1, and nothing for R's V1."""
    stem = re.sub(r"[\d\W_]", "", heading)
    return "" if stem in ("V", "X") and heading != stem else stem


def is_index_heading(cell: str) -> bool:
    """Whether pandas or R would put this above row numbers."""
    return bool(_INDEX.fullmatch(cell))


def is_id_heading(cell: str) -> bool:
    return bool(_ID.fullmatch(cell))


def all_integers(cells: Iterable[str]) -> bool:
    return all(map(_INTEGER.fullmatch, cells))


def escape(name: str) -> str:
    """Mark a name as text where a spreadsheet would take it for a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def unescape(cell: str) -> str:
    """Undo `escape`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else str(cell)


def shown(name: object) -> str:
    """A user's text in quotation marks, short enough for a message."""
    text = str(name)
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 8:,} more" * (len(names) > 8)
    return ", ".join(shown(name)[1:-1] for name in names[:8]) + more


def as_text(value: object) -> str:
    """A typed cell as a CSV file would spell it, with every digit of a float."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()

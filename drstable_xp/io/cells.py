"""What a single cell of text holds."""

import math
import re
from collections.abc import Iterable

_TRUTHS = {"True": 1.0, "TRUE": 1.0, "true": 1.0, "False": 0.0, "FALSE": 0.0, "false": 0.0}
_MISSING = re.compile(r"NA|N/A|n/a|NaN|nan|NULL|null|None|[-?.]|[-+]?[Ii]nf|#[A-Z/0]+[!?]|#N/A")
_DRESSED = re.compile(r"[^\w#]*\d[\d.,'\u2019\s]*([eE][-+]?\d+)?(\W*|\s\S{1,4})")
_INTEGER = re.compile(r"-?\d+")
_ID = re.compile(
    r"(?i:(.*[\W_])?(id|idx)|(row|sample|cell|subject|patient)[\W_]?(id|names?|no|number)?"
    r"|name|barcode|index)|.*[a-z]I[Dd]"
)
_FORMULA = re.compile(r"'*[-=+@\t\r]")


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


def is_id_heading(cell: str) -> bool:
    return bool(_ID.fullmatch(cell))


def all_integers(cells: Iterable[str]) -> bool:
    return all(map(_INTEGER.fullmatch, cells))


def escape(name: str) -> str:
    """Mark a name as text where a spreadsheet would take it for a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def unescape(cell: str) -> str:
    """Undo `escape`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def as_text(value: object) -> str:
    """A typed cell as a CSV file would spell it, with every digit of a float."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()

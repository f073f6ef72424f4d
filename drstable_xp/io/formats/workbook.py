"""Write tables as an Excel workbook."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

MOST_ROWS = 2**20 - 1  # below the header


def write_workbook(path: Path, tables: Mapping[str, Any]) -> None:
    """A sheet for each data frame."""
    from openpyxl import Workbook

    if max(map(len, tables.values())) > MOST_ROWS:
        raise ValueError(f"{path.name}: a sheet holds {MOST_ROWS:,} rows at most; write a .csv")
    book = Workbook(write_only=True)
    for title, table in tables.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        sheet.append([_cell(sheet, heading) for heading in table.columns])
        for row in table.itertuples(index=False, name=None):
            sheet.append([_cell(sheet, value) for value in row])
    book.save(path)


def _cell(sheet: Any, value: Any) -> Any:
    """Text is stored as text, so that no spreadsheet takes it for a formula, a number or a date."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if not isinstance(value, str):
        return None if value != value else value
    text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
    text.data_type = "s"
    return text

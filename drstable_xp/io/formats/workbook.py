"""Write a table as an Excel workbook."""

from pathlib import Path
from typing import Any

MOST_ROWS = 2**20 - 1  # below the header


def write_sheet(path: Path, table: Any) -> None:
    """Text is stored as text, so that no spreadsheet takes it for a formula, a number or a date."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > MOST_ROWS:
        raise ValueError(f"{path.name}: a sheet holds {MOST_ROWS:,} rows at most; write a .csv")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if value != value else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"
        return text

    sheet.append(list(map(cell, table.columns)))
    for row in table.itertuples(index=False, name=None):
        sheet.append(list(map(cell, row)))
    book.save(path)

"""Reading and writing files for the commands. docs/files.md describes the forms and the limits."""

from drstable_xp.io.match import match_rows
from drstable_xp.io.options import ReadOptions
from drstable_xp.io.read import read_table
from drstable_xp.io.table import Table
from drstable_xp.io.write import writing, writing_array

__all__ = [
    "ReadOptions",
    "Table",
    "match_rows",
    "read_table",
    "writing",
    "writing_array",
]

"""Delimited text, plain or gzipped."""

import csv
import gzip
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

from drstable_xp.io import limits
from drstable_xp.io.cells import is_number, is_value
from drstable_xp.io.grid import read_grid
from drstable_xp.io.layout import HEAD_ROWS, Row
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table


def read_text(source: Source) -> Table:
    path, options = source.path, source.options
    size, gzipped = path.stat().st_size, path.suffix.lower() == ".gz"
    if gzipped and size > 4:
        with gzip.open(path) as packed, path.open("rb") as raw:
            packed.peek(1)  # refuses what is not gzip
            raw.seek(size - 4)  # gzip ends with the unpacked size, modulo 4 GiB
            size = max(size, int.from_bytes(raw.read(), "little"))
    limits.check_size(size, limits.MAX_TEXT_BYTES, "bytes of text")
    try:
        with (gzip.open if gzipped else open)(path, "rt", encoding=options.encoding) as file:
            lines = _lines(file)
            head = list(islice(lines, options.skip_rows + HEAD_ROWS))
            delimiter = options.delimiter or _find_delimiter(head[options.skip_rows :], source)
            return read_grid(_rows(chain(head, lines), delimiter), source, delimiter=delimiter)
    except UnicodeError as error:
        raise ValueError(
            f"not {options.encoding.removesuffix('-sig')} text; name its encoding, as in "
            f"{source.flag('encoding', 'cp1252')} or {source.flag('encoding', 'utf-16')}"
        ) from error


def _lines(file: TextIO) -> Iterator[str]:
    total = 0
    while line := file.readline(limits.MAX_LINE_BYTES + 1):
        total += len(line)
        limits.check_size(len(line), limits.MAX_LINE_BYTES, "bytes in one line")
        limits.check_size(total, limits.MAX_TEXT_BYTES, "bytes of text")
        yield line


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    row, above = 0, True
    try:
        for row, cells in enumerate(reader, 1):
            cells = list(map(str.strip, cells))
            if above and cells and delimiter == " " and cells[0] == "#":
                # numpy.savetxt's header. Words with numbers among them are only a comment.
                cells = [] if any(map(is_number, cells)) else cells[1:]
            elif above and cells and cells[0].startswith("# "):
                cells[0] = cells[0][2:]
            elif cells:
                above = False
            yield row, cells
    except csv.Error as error:
        raise ValueError(f"row {row + 1}: {error}; is a quotation mark left open?") from error


def _find_delimiter(head: list[str], source: Source) -> str:
    """The delimiter that yields the most numbers from the fewest cells."""
    lines = [line.strip(" \n") for line in head if line.strip(" \t\n,;")]

    def merit(delimiter: str) -> tuple[int, int]:
        try:
            cells = [cell for _, row in _rows(lines[-20:], delimiter) for cell in row]
        except ValueError:  # a wide row left whole is too long to be a cell
            return -1, 0
        # Between semicolons 1.234,5 counts too, or splitting at its comma would look better.
        counts = is_value if delimiter == ";" and all(";" in s for s in lines[-2:]) else is_number
        return sum(map(counts, cells)), -len(cells)

    delimiter = max(",\t;| ", key=merit)
    if source.options.covariates and not merit(delimiter)[0]:  # words alone
        return next((mark for mark in "\t;|" if all(mark in line for line in lines)), ",")
    pairs = [line for line in lines if re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", line)]
    others = [line for line in lines if line not in pairs]
    if (
        any("," in line for line in pairs)
        and not any("," in line for line in others)
        and (others or any(re.search(r"^-0,|,0\d|,\d{7}|^[^,]*$", line) for line in pairs))
    ):
        if source.options.decimal:
            return ";" if source.options.decimal == "," else ","
        raise ValueError(
            f"{next(line for line in pairs if ',' in line)!r} may be one number or two; "
            f"pass {source.flag('decimal', 'comma')} or {source.flag('delimiter', 'comma')}"
        )
    return delimiter

"""Open text, plain or gzipped, and split its lines into cells."""

import csv
import gzip
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from drstable_xp.io import limits
from drstable_xp.io.cells import Text, is_number
from drstable_xp.io.layout import HEAD_ROWS, Row
from drstable_xp.io.options import Source

_QUOTED = re.compile(r'(?:"[^"]*")+')


def opener(path: Path) -> Callable[..., Any]:
    return gzip.open if path.suffix.lower() == ".gz" else open


def check_text_size(path: Path) -> None:
    size = path.stat().st_size
    if opener(path) is gzip.open and size > 4:
        with gzip.open(path) as packed, path.open("rb") as raw:
            packed.peek(1)  # refuses what is not gzip
            raw.seek(size - 4)  # gzip ends with the unpacked size, modulo 4 GiB
            size = max(size, int.from_bytes(raw.read(), "little"))
    limits.check_size(size, limits.MAX_TEXT_BYTES, "bytes of text")


@contextmanager
def open_lines(source: Source) -> Iterator[Iterator[str]]:
    path, encoding = source.path, source.options.encoding
    check_text_size(path)
    try:
        with opener(path)(path, "rt", encoding=encoding) as file:
            yield _lines(file)
    except UnicodeError as error:
        with opener(path)(path, "rb") as raw:
            start = raw.read(1024)
        is_wide = start.startswith((b"\xff\xfe", b"\xfe\xff")) or not any(start[1:16:2])
        if not is_wide and re.search(rb"[\x00-\x08]", start):
            raise ValueError(
                "neither text nor named .xlsx, .parquet, .npy, .npz or .h5ad; save it as such"
            ) from error
        raise ValueError(
            f"not {encoding.removesuffix('-sig')} text; name its encoding, as in "
            + source.flag("encoding", "utf-16" if is_wide else "cp1252")
        ) from error


def _lines(file: TextIO) -> Iterator[str]:
    total = 0
    while line := file.readline(limits.MAX_LINE_BYTES + 1):
        if not total and "\0" in line:
            raise UnicodeError
        total += len(line)
        limits.check_size(len(line), limits.MAX_LINE_BYTES, "bytes in one line")
        limits.check_size(total, limits.MAX_TEXT_BYTES, "bytes of text")
        yield line


def split_rows(lines: Iterable[str], delimiter: str, skipped: int = 0) -> Iterator[Row]:
    """Rows of stripped cells. In the first rows after those `skipped`, quoted cells are `Text`."""
    above = True
    for row, (line, cells) in enumerate(_records(iter(lines), delimiter), 1):
        cells = list(map(str.strip, cells))
        if above and cells and delimiter == " " and cells[0] == "#":
            # numpy.savetxt's header. Words with numbers among them are only a comment.
            cells = [] if any(map(is_number, cells)) else cells[1:]
        elif above and cells and cells[0].startswith("# "):
            cells[0] = cells[0][2:]
        elif cells:
            above = False
        if row <= skipped + 3 * HEAD_ROWS and '"' in line:  # blank rows may come between
            marks = _split(_QUOTED.sub('"', line), delimiter)
            if len(marks) == len(cells):
                pairs = zip(marks, cells, strict=True)
                cells = [Text(cell) if mark.strip() == '"' else cell for mark, cell in pairs]
        yield row, cells


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return list(filter(None, line.strip().split(" ")))
    return line.rstrip("\n").split(delimiter) if line != "\n" else []


def _records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """Each record's text and cells. A quotation mark that would swallow rows is a character."""
    width = row = 0
    ahead: list[str] = []

    def is_row(line: str, width: int) -> bool:
        cells = _split(line, delimiter)
        return len(cells) == width > 1 and any(is_number(cell.strip()) for cell in cells)

    def continued(taken: list[str]) -> Iterator[str]:
        """The lines of one record, for as long as its quotation marks are open."""
        line, own = taken[0], len(_split(taken[0], delimiter))
        yield line.strip() + "\n" if delimiter == " " else line
        while line := next(lines, ""):
            taken.append(line)
            if len(taken) == 2 and own == (width or own) and is_row(line, own):
                break
            if '"' not in line and is_row(line, width):
                raise csv.Error("a cell runs over other rows")
            yield line
        raise _LeftOpenError

    while line := ahead.pop() if ahead else next(lines, ""):
        row, taken = row + 1, [line]
        try:
            if '"' in line:
                reader = csv.reader(continued(taken), delimiter=delimiter, skipinitialspace=True)
                cells = next(reader)
            else:
                cells = _split(line, delimiter)
        except _LeftOpenError:
            if len(taken) > 2:
                raise ValueError(f"row {row}: a quotation mark is left open") from None
            cells, ahead, taken = _split(line, delimiter), taken[1:], taken[:1]
        except csv.Error as error:
            raise ValueError(f"row {row}: {error}; is a quotation mark left open?") from error
        width = len(cells) or width
        yield "".join(taken), cells


class _LeftOpenError(Exception):
    """A quotation mark is still open where its record must end."""

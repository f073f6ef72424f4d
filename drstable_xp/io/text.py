"""Text of any name: a form that its first lines announce, or else a delimited table."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile
from statistics import mode

from drstable_xp.io import limits
from drstable_xp.io.cells import escape, is_number, is_value, shown
from drstable_xp.io.grid import is_plink, read_grid
from drstable_xp.io.layout import HEAD_ROWS, Row
from drstable_xp.io.lines import open_lines, split_rows
from drstable_xp.io.market import read_market
from drstable_xp.io.options import Declared, Source
from drstable_xp.io.phylip import read_phylip
from drstable_xp.io.table import Table

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")


def read_text(source: Source) -> Table:
    options = source.options
    with open_lines(source) as rest:
        head = list(islice(rest, options.skip_rows + HEAD_ROWS))
        lines, first = chain(head, rest), next(filter(str.strip, head), "")
        if first.lower().startswith("%%matrixmarket"):  # whatever the flags: it is no table
            return read_market(source)
        if not options.skip_rows:
            if count := re.fullmatch(r"\s*(\d{1,9})\s*", first):
                if int(count[1]) > 1 and (table := read_phylip(head, rest, source, int(count[1]))):
                    return table
            elif re.fullmatch(r"Eigvals\t\d+\s*", first):
                return _read_ordination(lines, source)
            elif size := re.fullmatch(r"(\d{1,12}) (\d{1,9}) *\n", head[0] if head else ""):
                n, width = map(int, size.groups())
                if width > 1 and _numbers_after_a_word(head[1:]) == width:
                    rows = _word_rows(lines, width, skipped=1)
                    return _read_counted(rows, n, width, source, "word2vec")
        head = head[options.skip_rows :]
        may_be_glove = options.delimiter in (None, " ") and not is_plink(source)
        if may_be_glove and (width := _glove_width(head)):
            rows = _word_rows(lines, width, skipped=options.skip_rows)
            return read_grid(rows, source, delimiter=" ", declared=Declared(key=[0]))
        delimiter = options.delimiter or _find_delimiter(head, source)
        rows = split_rows(lines, delimiter, options.skip_rows)
        return read_grid(rows, source, delimiter=delimiter)


def _read_ordination(lines: Iterator[str], source: Source) -> Table:
    """The samples' section of what QIIME 2 and scikit-bio write."""
    numbered = enumerate(lines, 1)
    for _, line in numbered:
        if size := re.fullmatch(r"Site\t(\d{1,12})\t(\d{1,9})\s*", line):
            section = takewhile(lambda row: row[1].strip(), numbered)
            rows = ((row, escape(line.strip()).split("\t")) for row, line in section)
            return _read_counted(rows, int(size[1]), int(size[2]), source, "an ordination's sites")
    raise ValueError("an ordination with no section named Site")


def _read_counted(rows: Iterator[Row], n: int, width: int, source: Source, form: str) -> Table:
    """Rows of a name and `width` numbers, of which the file has announced `n`."""
    last_row = source.options.last_row
    limits.check_size(min(n, last_row or n) * width, limits.MAX_VALUES, "values")
    source = replace(source, options=replace(source.options, header=False))
    table = read_grid(rows, source, delimiter=" ", declared=Declared(key=[0], exact=True))
    if len(table.values) != n and not last_row:
        raise ValueError(f"the file announces {n:,} rows, but has {len(table.values):,}")
    return replace(table, description=table.description.replace("; no header", f"; {form}", 1))


def _numbers_after_a_word(lines: list[str]) -> int:
    """How many numbers follow one word, set off by single spaces, in nearly every line; or 0."""
    rows = [line.rstrip(" \n").split(" ") for line in filter(str.strip, lines)]
    width = mode(map(len, rows)) if rows else 0
    fit = sum(len(row) == width and all(map(_NUMBER.fullmatch, row[1:9])) for row in rows)
    return width - 1 if rows and fit >= 0.8 * len(rows) and min(map(len, rows)) == width else 0


def _glove_width(head: list[str]) -> int:
    """The length of the vectors, if each line is a word of its own that nothing quotes or heads."""
    words = [line.partition(" ")[0] for line in head]
    quoted = sum(len(word) > 1 and word[0] == '"' for word in words)
    if 2 * max(sum(map(is_value, words)), quoted, len(words) - len(set(words))) >= len(words):
        return 0
    width = _numbers_after_a_word(head)
    ends = [line.split()[-width:] for line in filter(str.strip, [head[0], head[-1]])]
    is_bare = width > 1 and _numbers_after_a_word(head[:1]) == width and "\t" not in head[0]
    return width if is_bare and all(_NUMBER.fullmatch(x) for end in ends for x in end) else 0


def _word_rows(lines: Iterator[str], width: int, skipped: int) -> Iterator[Row]:
    """Words may hold any character, even a space, and are taken as they are."""
    for row, line in islice(enumerate(lines, 1), skipped, None):
        word, *numbers = line.rstrip(" \n").rsplit(" ", width)
        is_padded = "" in numbers or word != word.strip(" ")
        is_long = " " in word and is_number(word.rpartition(" ")[2])
        yield row, line.split() if is_padded or is_long else [escape(word), *numbers]


def _find_delimiter(head: list[str], source: Source) -> str:
    """The delimiter that yields the most numbers from the fewest cells."""
    lines = [line.strip(" \n") for line in head if line.strip(" \t\n,;")]

    def merit(delimiter: str) -> tuple[int, int]:
        try:
            cells = [cell for _, row in split_rows(lines[-20:], delimiter) for cell in row]
        except ValueError:  # its quotation marks do not pair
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
            f"{shown(next(line for line in pairs if ',' in line))} may be one number or two; "
            f"pass {source.flag('decimal', 'comma')} or {source.flag('delimiter', 'comma')}"
        )
    return delimiter

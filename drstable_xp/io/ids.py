"""Choose the columns that name a table's rows."""

from collections.abc import Collection, Sequence

from drstable_xp.io.cells import has_fractions, is_label_heading, is_number, is_vector, number


def choose_ids(
    text: dict[int, list[str]],
    headings: dict[int, str],
    indexes: Collection[int],
    declared: Sequence[int],
) -> list[int]:
    """A column that never repeats, or else the `declared` key, or else one that seldom repeats.

    Names come before an index of numbers.
    """
    key = [j for j in declared if j in text]
    distinct = {j: len(set(cells) - {""}) / len(cells) for j, cells in text.items()}

    def may_name(j: int) -> bool:
        if headings[j].lower() == "id" or (j in indexes and not headings[j]):
            return True
        if distinct[j] <= 0.5 or j in key:
            return distinct[j] > 0.5
        if is_label_heading(headings[j]):  # mothur calls each sample a group
            return distinct[j] == 1 and len(text[j]) >= 10 and not any(map(is_number, text[j]))
        return not (is_vector(text[j][0]) or has_fractions(text[j]))

    def rank(j: int) -> tuple[bool, bool, bool, int]:
        is_index = (j in indexes or key == [j]) and all(map(is_number, text[j]))
        is_group = is_label_heading(headings[j]) and j not in key
        # Of a key's columns the last is the finest, as PLINK's individual within its family.
        return is_group, distinct[j] < 1, is_index, -j if j in key else 0

    best = sorted(filter(may_name, text), key=rank)[:1]
    if len(key) > 1 and not (best and distinct[best[0]] == 1):
        rows = list(zip(*(text[j] for j in key), strict=True))
        return key if len(set(rows)) == len(rows) else best
    return best


def plain_ids(cells: list[str]) -> list[str]:
    """The ids, with integers that were saved as floats (3.0, 3.0e+00) spelled as integers."""
    if all("." in cell and number(cell).is_integer() for cell in cells):
        return [str(int(number(cell))) for cell in cells]
    return cells

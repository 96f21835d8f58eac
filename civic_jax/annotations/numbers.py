"""Coordinates as a spreadsheet shows them, with either mark for decimals or for thousands."""

import re
from collections.abc import Iterable

# No photo is wider than this allows, so 123.456 has decimals.
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_LAST_MARK = re.compile(r"([.,])\d*$")
_THOUSANDS_MARK = re.compile(r"(?<=\d)[.,](?=\d{3}[.,])|(?<=\d)['\s](?=\d{3}\b)")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some of a table's numbers use in a way that can only mean decimals."""
    clear = (_LAST_MARK.search(cell) for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell))
    return {match[1] for match in clear if match}


def is_ambiguous(cell: str, marks: set[str]) -> bool:
    """Whether it is like 1,100 in a table whose other numbers do not say what that means."""
    return len(marks) != 1 and bool(_MAYBE_THOUSANDS.fullmatch(cell))


def read_number(cell: str, marks: set[str]) -> float:
    if _MAYBE_THOUSANDS.fullmatch(cell) and cell[-4] not in marks:
        return float(cell[:-4] + cell[-3:])
    return float(_THOUSANDS_MARK.sub("", cell).replace(",", "."))

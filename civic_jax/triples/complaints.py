"""Residents' complaints, from a city's export."""

import logging
import os
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from civic_jax.tables import read_table, read_text
from civic_jax.vocabulary import plain_name
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)

MAX_CHARACTERS = 20_000  # Five times Open311's limit on a description.
_TEXT_COLUMNS = (
    "description",
    "public description",
    "complaint",
    "complaint text",
    "text",
    "detail",
    "details",
    "comment",
    "comments",
    "message",
    "caption",
)
_PHOTO_COLUMNS = ("photo", "image", "photo path", "image path")


class Complaint(NamedTuple):
    """One report, with its line in the file and its photo if it names one."""

    line: int | str
    text: str
    photo: Path | None = None


def read_complaints(path: str | os.PathLike[str], column: str | None = None) -> list[Complaint]:
    """The complaints in a table's `column`, or in the lines of a .txt file."""
    file = Path(path)
    if file.suffix.lower() == ".txt" and column is None:
        lines = enumerate(read_text(file).split("\n"), start=1)
        complaints = [Complaint(line, text.strip()) for line, text in lines if text.strip()]
    else:
        complaints = _from_table(file, column)
    kept = [one for one in complaints if 0 < len(one.text) <= MAX_CHARACTERS]
    if not kept:
        raise UserError(f"{file} holds no complaint text: name the right column with --column")
    if skipped := len(complaints) - len(kept):
        _log.warning(
            "%s: skipped %d rows with no text or over %d characters", file, skipped, MAX_CHARACTERS
        )
    return kept


def _from_table(file: Path, column: str | None) -> list[Complaint]:
    wanted = _TEXT_COLUMNS if column is None else (plain_name(column),)
    table = read_table(file, lambda names: any(name in names for name in wanted))
    text_column = next((name for name in wanted if name in table.columns), None)
    if text_column is None:
        missing = "no column of complaint text" if column is None else f"no column {column!r}"
        choices = ", ".join(name[:40] for name in table.columns if name) or "none"
        raise UserError(f"{file} has {missing}: choose one with --column (it has {choices})")
    photos = next((table[name] for name in _PHOTO_COLUMNS if name in table), [""] * len(table))
    paths = [_photo_path(file, photo) for photo in photos]
    if missing_photos := sum(map(bool, photos)) - sum(map(bool, paths)):
        _log.warning("%s: %d photos are not on disk; their text is kept", file, missing_photos)
    return list(map(Complaint, table.index, table[text_column], paths))


def _photo_path(table: Path, cell: str) -> Path | None:
    """Links are not followed: only a photo on disk is paired with its complaint."""
    path = table.parent / PureWindowsPath(cell).as_posix()  # Which takes both kinds of slash.
    return path.resolve() if os.path.isfile(path) else None

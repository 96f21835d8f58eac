"""Users' tables as text cells: CSV with any usual separator, JSON, JSON Lines and Excel."""

import csv
import io
import json
import logging
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from civic_jax.vocabulary import plain_name
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)

MAX_FILE_BYTES = 4 << 30  # Visual Genome's largest file has under 3 GB.
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 20

# Line number to cells.
_Rows = dict[int, list[str]]


def read_table(
    path: str | os.PathLike[str], is_header: Callable[[list[str]], bool]
) -> pd.DataFrame:
    """The rows below the header, indexed by line number, without blank ones.

    Column names go through `plain_name`. `is_header` sees names in that form, and tells the header
    from title rows. Where it accepts none, the first of the widest rows is taken, so that the
    caller can say which columns there are.
    """
    file = Path(path)
    if file.suffix.lower() in JSON_SUFFIXES:
        records = {
            line: {plain_name(key): _cell(value) for key, value in record.items()}
            for line, record in read_json_records(file).items()
        }
        return pd.DataFrame(list(records.values()), index=list(records), dtype=str).fillna("")
    if file.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{file} is in a format that cannot be read: save it as .xlsx or .csv")
    is_workbook = file.suffix.lower() in (".xlsx", ".xlsm")
    readings = _sheets(file) if is_workbook else {"": _split(file, is_header)}
    tables = {name: _Table(rows, is_header) for name, rows in readings.items()}
    table = max(tables.values(), key=_Table.fit)
    if not table.columns:
        raise UserError(f"{file} is empty: give a table with a header row")
    if table.recognised and table.too_long:
        raise UserError(
            f"{file} line {table.too_long[0]} has more cells than the header: "
            "put quotes round text that holds the separator"
        )
    recognised = {name: one.frame() for name, one in tables.items() if one.recognised}
    return _joined(file, recognised, table.frame()) if len(recognised) > 1 else table.frame()


def _joined(file: Path, sheets: dict[str, pd.DataFrame], best: pd.DataFrame) -> pd.DataFrame:
    """The sheets with the columns of `best`, such as one for each month, end to end."""
    alike = {name: one for name, one in sheets.items() if {*one.columns} == {*best.columns}}
    _log.warning(
        "%s: read %d of its %d tables: %s", file, len(alike), len(sheets), ", ".join(alike)
    )
    return pd.concat(
        one.set_axis([f"{line} of sheet {name}" for line in one.index])
        for name, one in alike.items()
    )


def read_text(file: Path) -> str:
    """The text of a UTF-8 file."""
    _check_size(file, file.stat().st_size)
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text: save it as UTF-8") from error


def read_json(file: Path) -> Any:
    """The value in a JSON file."""
    try:
        return json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise UserError(f"{file} line {error.lineno} is not valid JSON: {error.msg}") from error
    except RecursionError as error:
        raise UserError(f"{file} is nested too deeply to be data: give another file") from error


def read_json_records(file: Path) -> dict[int, dict[str, Any]]:
    """The objects of JSON Lines by line number, or of a .json array by place."""
    if file.suffix.lower() == ".json":
        array = read_json(file)
        if not isinstance(array, list) or not all(isinstance(one, dict) for one in array):
            raise UserError(f"{file} is not a table: give an array of objects, or a .jsonl file")
        return dict(enumerate(array, start=1))
    records = {}
    for line, text in enumerate(read_text(file).split("\n"), start=1):
        if not text.strip():
            continue
        problem = f"{file} line {line} is not a JSON object: give one object on each line"
        try:
            records[line] = json.loads(text)
        except json.JSONDecodeError as error:
            raise UserError(problem) from error
        if not isinstance(records[line], dict):
            raise UserError(problem)
    return records


class _Table:
    """One way to read a file, cut at its header."""

    def __init__(self, rows: _Rows, is_header: Callable[[list[str]], bool]) -> None:
        rows = {line: row for line, row in rows.items() if any(row)} or {1: []}
        names = {
            line: [plain_name(cell) for cell in rows[line]]
            for line in list(rows)[: _MOST_TITLE_ROWS + 1]
        }
        accepted = [line for line in names if is_header(names[line])]
        # A row that labels groups of columns can stand over the header, and has fewer names.
        choices = [line for line in accepted if line <= accepted[0] + 1] or list(names)
        header = max(choices, key=lambda line: len(set(names[line]) - {""}))
        self.recognised = bool(accepted)
        self.columns = names[header]
        self.body = {
            line: row for line, row in rows.items() if line > header and row != rows[header]
        }
        self.too_long = [line for line, row in self.body.items() if any(row[len(self.columns) :])]

    def fit(self) -> tuple[bool, int, int]:
        return self.recognised, len(self.columns), -len(self.too_long)

    def frame(self) -> pd.DataFrame:
        width = len(self.columns)
        cells = [(row + [""] * width)[:width] for row in self.body.values()]
        frame = pd.DataFrame(cells, index=list(self.body), columns=self.columns, dtype=str)
        return frame.loc[:, ~frame.columns.duplicated()]


def _check_size(file: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(f"{file} holds over {MAX_FILE_BYTES >> 30} GB: split it into smaller files")


def _cell(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _split(file: Path, is_header: Callable[[list[str]], bool]) -> _Rows:
    """The rows by the separator that suits the start of the file best."""
    text = read_text(file)

    def rows(part: str, separator: str, strict: bool) -> _Rows:
        reader = csv.reader(
            io.StringIO(part), delimiter=separator, skipinitialspace=True, strict=strict
        )
        found: _Rows = {}
        try:
            for row in reader:
                found[reader.line_num] = [_cell(cell) for cell in row]
        except csv.Error as error:
            raise UserError(
                f"{file} line {max(found, default=0) + 1} is not CSV ({error}): "
                "look for an unclosed quote"
            ) from error
        return found

    start = text[: csv.field_size_limit()]
    best = max(_SEPARATORS, key=lambda one: _Table(rows(start, one, False), is_header).fit())
    return rows(text, best, True)


def _sheets(file: Path) -> dict[str, _Rows]:
    try:
        with zipfile.ZipFile(file) as workbook:
            _check_size(file, sum(part.file_size for part in workbook.infolist()))
        sheets = pd.read_excel(
            file, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise UserError(f"{file} is not an Excel workbook: save it as .xlsx or .csv") from error
    return {
        name: {line: [_cell(cell) for cell in row] for line, row in enumerate(sheet.values, 1)}
        for name, sheet in sheets.items()
    }

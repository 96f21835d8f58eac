"""Triples files: the JSON Lines that mining writes, or a short table that a user types."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from civic_jax.tables import JSON_SUFFIXES, read_json_records, read_table
from civic_jax.vocabulary import Triple, canonical_triple
from streetgraph.atomic import atomic_output
from streetgraph.errors import UserError


class TripleRecord(NamedTuple):
    """The triples of one complaint: a record of the paper's Dataset-2."""

    triples: tuple[Triple, ...]
    text: str = ""
    photo: Path | None = None


def write_triples(path: str | os.PathLike[str], records: Iterable[TripleRecord]) -> None:
    """Writes one JSON object for each record."""
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        stream.writelines(map(triples_line, records))


def triples_line(record: TripleRecord) -> str:
    photo = {"photo": str(record.photo)} if record.photo else {}
    return json.dumps({"text": record.text, "triples": record.triples, **photo}) + "\n"


def read_triples(path: str | os.PathLike[str]) -> list[TripleRecord]:
    """Reads mined records, or a table with the columns subject, predicate and object."""
    file = Path(path)
    if file.suffix.lower() in JSON_SUFFIXES:
        rows = read_json_records(file)
    else:
        table = read_table(file, set(Triple._fields).issubset)
        rows = table.to_dict("index")
    if not rows:
        raise UserError(f"{file} holds no triples: give rows of subject, predicate, object")
    return [_record(file, line, fields) for line, fields in rows.items()]


def _record(file: Path, line: int, fields: dict[str, Any]) -> TripleRecord:
    listed = fields.get("triples", [[fields.get(name) for name in Triple._fields]])
    if not isinstance(listed, list) or not all(map(_is_triple, listed)):
        raise UserError(
            f"{file} line {line} is not a triple: give the output of `civic triples`, or a table "
            "with the columns subject, predicate and object all filled in"
        )
    triples = tuple(canonical_triple(*parts) for parts in listed)
    photo = file.parent / str(fields["photo"]) if fields.get("photo") else None
    return TripleRecord(triples, str(fields.get("text", "")), photo)


def _is_triple(parts: Any) -> bool:
    is_three = isinstance(parts, list) and len(parts) == 3
    return is_three and all(isinstance(part, str) and part.strip() for part in parts)

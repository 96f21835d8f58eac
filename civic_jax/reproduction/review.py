"""Section 6.1.1: the commonest triples, as a list for a person to drop from and add to."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from civic_jax.output.formats import write_csv
from civic_jax.tables import read_table
from civic_jax.triples.relation_set import MOST_FREQUENT, RelationSet, is_possible
from civic_jax.vocabulary import (
    CONTEXT_CLASSES,
    PAPER_CLASSES,
    PAPER_PREDICATES,
    Triple,
    canonical_class,
    canonical_predicate,
    plain_name,
)
from streetgraph.atomic import write_atomically
from streetgraph.errors import UserError

_COLUMNS = (*Triple._fields, "count", "action", "reason")
_NEEDED = (*Triple._fields, "action")


def propose_review(path: Path, counts: Mapping[Triple, int]) -> None:
    """Writes the 150 commonest triples, each to keep or drop, and those to add."""
    commonest = sorted(counts, key=lambda triple: (-counts[triple], triple))[:MOST_FREQUENT]
    rows: list[tuple[Any, ...]] = []
    added: dict[Triple, tuple[Any, ...]] = {}
    for triple in commonest:
        reason = _objection(triple)
        rows.append((*triple, counts[triple], "drop" if reason else "keep", reason))
        if (
            not reason
            and triple.predicate in ("on", "in")
            and triple.subject not in CONTEXT_CLASSES
        ):
            inverse = Triple(triple.object, "has", triple.subject)
            added.setdefault(inverse, (*inverse, 1, "add", f"follows from {' '.join(triple)}"))
    text = io.StringIO(newline="")
    write_csv(
        text, _COLUMNS, (dict(zip(_COLUMNS, x, strict=True)) for x in [*rows, *added.values()])
    )
    write_atomically(path, text.getvalue().encode())


def _objection(triple: Triple) -> str:
    if not {triple.subject, triple.object} <= set(PAPER_CLASSES):
        return "not among the paper's classes"
    return "" if is_possible(triple) else "no photo can show it"


def read_review(path: Path) -> RelationSet:
    """The rows to keep or add. A row to drop wins over another of the same triple."""
    table = read_table(path, set(_NEEDED).issubset)
    if not set(_NEEDED).issubset(table.columns):
        raise UserError(f"{path} needs the columns {', '.join(_NEEDED)}: delete it to start again")
    kept, dropped = RelationSet(), set()
    for line, row in table.to_dict("index").items():
        wording, action = plain_name(row["predicate"]), plain_name(row["action"])
        predicate = wording if wording in PAPER_PREDICATES else canonical_predicate(wording)
        triple = Triple(canonical_class(row["subject"]), predicate, canonical_class(row["object"]))
        count = (row.get("count") or "1").removesuffix(".0")
        if action not in ("keep", "add", "drop"):
            raise UserError(
                f"{path} line {line} has the action {action!r}: write keep, add or drop"
            )
        if action == "drop":
            dropped.add(triple)
        elif predicate not in PAPER_PREDICATES or {triple.subject, triple.object} - set(
            PAPER_CLASSES
        ):
            raise UserError(f"{path} line {line}: use the classes and predicates of Tables 5 and 6")
        elif not count.isdecimal() or not int(count):
            raise UserError(
                f"{path} line {line} has the count {count!r}: write 1 or more, in digits"
            )
        else:
            kept.setdefault(triple, int(count))
    if not kept.keys() - dropped:
        raise UserError(f"{path} keeps no triple: mark some to keep or add")
    return {triple: kept[triple] for triple in sorted(kept.keys() - dropped)}

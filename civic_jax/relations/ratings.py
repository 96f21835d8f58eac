"""The human evaluation of section 6.4: a sheet for people to fill in, and its scores."""

import collections
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.output.drawing import picture
from civic_jax.output.formats import write_csv
from civic_jax.photos.reading import jpeg_bytes, open_photo
from civic_jax.relations.metrics import Verdict, precision_and_recall
from civic_jax.relations.scene import Relation, Scene
from civic_jax.tables import read_table
from streetgraph.atomic import atomic_output, write_atomically
from streetgraph.errors import UserError

_COLUMNS = ("photo", "rank", "relation", "picture", "relevant", "box_rating", "other_relations")
_NEEDED = ("photo", "rank", "relation", "relevant", "box rating")
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
}
_LEAST_BOX_RATING = 5
_PICTURE_SIDE = 640


class _Row(NamedTuple):
    """Rank 0 stands for a photo without a relation."""

    photo: str
    rank: int
    relation: str


def check_new_sheet(sheet: Path) -> None:
    """Refuses to write over a sheet or its pictures, which people may be working from."""
    if sheet.suffix.lower() != ".csv":
        raise UserError(f"cannot write {sheet}: end the rating sheet's name in .csv")
    for path in (sheet, _pictures(sheet)):
        if path.exists():
            raise UserError(f"{path} exists, and may hold ratings: choose another --rating_sheet")


def _pictures(sheet: Path) -> Path:
    return sheet.with_name(f"{sheet.stem}_pictures")


def write_sheet(
    sheet: Path, cases: Iterable[tuple[LabelledPhoto, Scene, Sequence[Relation]]]
) -> None:
    """A row for each relation, and beside the sheet a picture of its two boxes."""
    check_new_sheet(sheet)
    rows = []
    for number, (photo, scene, relations) in enumerate(cases, start=1):
        blank = {**dict.fromkeys(_COLUMNS), "photo": photo.name}
        if not relations:
            rows.append({**blank, "rank": 0, "relation": "(none found)"})
        for rank, relation in enumerate(relations, start=1):
            words, drawn = _draw(photo, scene, relation)
            file = f"{_pictures(sheet).name}/{number}-{rank}.svg"
            write_atomically(sheet.parent / file, drawn.encode())
            rows.append({**blank, "rank": rank, "relation": words, "picture": file})
    with atomic_output(sheet) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, _COLUMNS, rows)


def _draw(photo: LabelledPhoto, scene: Scene, relation: Relation) -> tuple[str, str]:
    opened, ends = open_photo(photo.photo, _PICTURE_SIDE), (relation.subject, relation.object)
    subject, object_ = (scene.labels[end] for end in ends)
    graph = {
        "width": opened.width,
        "height": opened.height,
        "objects": [{"label": scene.labels[end], "box": scene.boxes[end].tolist()} for end in ends],
        "relations": [{"subject": 0, "predicate": relation.predicate, "object": 1}],
        "category": subject,
        "description": f"{subject} {relation.predicate} {object_}",
    }
    return str(graph["description"]), picture(graph, jpeg_bytes(opened.image, 80))


def score_sheets(sheets: Sequence[Path]) -> dict[str, Any]:
    """From one filled copy for each rater.

    A relation counts for CGCls if more than half of them call it relevant, and for CGGen if the
    ratings given to its boxes also average at least 5.
    """
    if len({sheet.resolve() for sheet in sheets}) < len(sheets):
        raise UserError("--ratings names a sheet twice: give one copy for each rater")
    raters = list(map(_read_sheet, sheets))
    for sheet, rated in zip(sheets, raters, strict=True):
        if differing := rated.keys() ^ raters[0].keys():
            row = min(differing)
            raise UserError(
                f"{sheet} and {sheets[0]} differ at {row.photo}, rank {row.rank}: give copies of "
                "one sheet, with all its rows"
            )
    photos = collections.defaultdict(list)
    for row in sorted(raters[0]):
        votes, marks = zip(*(rated[row] for rated in raters), strict=True)
        relevant = 2 * sum(votes) > len(votes)
        given = [mark for mark in marks if mark is not None]
        boxed = relevant and statistics.fmean(given) >= _LEAST_BOX_RATING
        photos[row.photo].append(Verdict(relevant, boxed))
        if len(photos[row.photo]) != max(row.rank, 1):
            raise UserError(f"{sheets[0]} lacks a row before {row.photo}, rank {row.rank}: add it")
    return {"photos": len(photos), "raters": len(raters), **precision_and_recall(photos.values())}


def _read_sheet(sheet: Path) -> dict[_Row, tuple[bool, float | None]]:
    table = read_table(sheet, set(_NEEDED).issubset)
    if table.empty or not set(_NEEDED).issubset(table.columns):
        raise UserError(f"{sheet} is no rating sheet: fill in the one that --rating_sheet writes")
    rated: dict[_Row, tuple[bool, float | None]] = {}
    for line, photo, rank, relation, answer, mark in table[list(_NEEDED)].itertuples():
        place = f"{sheet} line {line}"
        if not (whole := re.fullmatch(r"(\d{1,3})([.,]0*)?", rank)):
            raise UserError(f"{place} has the rank {rank!r}: put new relations in other_relations")
        row = _Row(photo, int(whole[1]), relation)
        if row in rated:
            raise UserError(f"{place} repeats a row: give each rater a copy of their own")
        relevant = _ANSWERS.get(answer.lower()) if row.rank else False
        if relevant is None:
            raise UserError(f"{place} has {answer!r} under relevant: write yes or no")
        rating = float(mark.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", mark) else None
        if (relevant or mark) and (rating is None or rating > 10):
            raise UserError(f"{place} has {mark!r} under box_rating: write a number from 0 to 10")
        rated[row] = relevant, rating
    return rated

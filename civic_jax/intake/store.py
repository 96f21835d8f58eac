"""Reports and their photos in one SQLite file. Each change is on the disk before it returns."""

import contextlib
import datetime
import json
import secrets
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from civic_jax.intake.duplicates import Site
from civic_jax.intake.reports import (
    Answer,
    Conflict,
    Delivery,
    NotFound,
    Report,
    Selection,
    Status,
)
from civic_jax.output.graphs import Graph
from streetgraph.errors import UserError

SCHEMA_VERSION = 1
MOST_DRAFTS = 2000
DRAFT_LIFE = datetime.timedelta(hours=1)
_APPLICATION_ID = int.from_bytes(b"CIVI")

_SCHEMA = f"""
BEGIN;
CREATE TABLE photos (
    draft TEXT PRIMARY KEY, uploaded TEXT NOT NULL, submitted INTEGER NOT NULL DEFAULT 0,
    graph TEXT NOT NULL, jpeg BLOB NOT NULL
);
CREATE INDEX drafts ON photos (uploaded) WHERE NOT submitted;
CREATE TABLE reports (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    draft TEXT NOT NULL UNIQUE REFERENCES photos ON DELETE CASCADE,
    created TEXT NOT NULL, status TEXT NOT NULL DEFAULT 'new', category TEXT NOT NULL,
    answer TEXT NOT NULL, delivery TEXT
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
_SELECTED = """
    (:category IS NULL OR category = :category) AND (:status IS NULL OR status = :status)
    AND (:since IS NULL OR date(created, 'localtime') >= :since)
    AND (:until IS NULL OR date(created, 'localtime') <= :until)
"""
_REPORTS = """
    SELECT number, created, status, category, answer, graph, delivery
    FROM reports JOIN photos USING (draft)
"""


class Store:
    """A photo is a draft until its report is submitted. Any thread may call any method."""

    def __init__(self, file: Path) -> None:
        self._file = file
        file.touch(mode=0o600)
        try:
            with self._transaction() as db:
                self._create_or_check(db)
                db.execute("PRAGMA journal_mode = WAL")  # An export then holds up no resident.
        except sqlite3.DatabaseError as error:
            raise UserError(f"{file} cannot be opened ({error}): restore a backup") from error

    def _create_or_check(self, db: sqlite3.Connection) -> None:
        if not db.execute("SELECT 1 FROM sqlite_schema").fetchall():
            db.executescript(_SCHEMA)
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise UserError(f"{self._file} is another program's database: choose another folder")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) != SCHEMA_VERSION:
            raise UserError(
                f"{self._file} has schema version {version}, and this Streetgraph reads version "
                f"{SCHEMA_VERSION}: upgrade Streetgraph"
            )

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self._file, timeout=30)) as db, db:
            db.row_factory = sqlite3.Row
            db.executescript(
                "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
            )
            yield db

    def add_draft(self, graph: Graph, jpeg: bytes) -> str:
        """Returns its secret name. Where it was taken is kept only if the answer repeats it."""
        draft = secrets.token_hex(16)
        row = (draft, _timestamp(), json.dumps({**graph, "location": None}), jpeg)
        with self._transaction() as db:
            db.execute("INSERT INTO photos (draft, uploaded, graph, jpeg) VALUES (?, ?, ?, ?)", row)
        self.drop_old_drafts()
        return draft

    def drop_old_drafts(self) -> None:
        with self._transaction() as db:
            db.execute(
                """DELETE FROM photos WHERE NOT submitted AND (uploaded < ? OR rowid IN (
                    SELECT rowid FROM photos WHERE NOT submitted
                    ORDER BY uploaded DESC LIMIT -1 OFFSET ?))""",
                (_timestamp(ago=DRAFT_LIFE), MOST_DRAFTS),
            )

    def submit(self, draft: str, answer: Answer) -> int:
        """The report's number. Repeating the call makes no second report."""
        text = answer.model_dump_json()
        with self._transaction() as db:
            if not db.execute("UPDATE photos SET submitted = 1 WHERE draft = ?", (draft,)).rowcount:
                raise NotFound("the draft has expired: upload the photo again")
            if known := db.execute("SELECT * FROM reports WHERE draft = ?", (draft,)).fetchone():
                if known["answer"] != text:
                    raise Conflict(
                        f"this photo already arrived as report {known['number']}, with your "
                        "earlier answers"
                    )
                return known["number"]
            return db.execute(
                """INSERT INTO reports (draft, created, category, answer) VALUES (?, ?, ?, ?)
                RETURNING number""",
                (draft, _timestamp(), answer.category, text),
            ).fetchone()[0]

    def report(self, number: int) -> Report:
        return _report(self._one(_REPORTS, number))

    def photo(self, number: int) -> bytes:
        return self._one("SELECT jpeg FROM reports JOIN photos USING (draft)", number)[0]

    def _one(self, query: str, number: int) -> sqlite3.Row:
        rows = self._all(f"{query} WHERE number = :number", number=str(number))
        if not rows:
            raise NotFound(f"there is no report {number}")
        return rows[0]

    def _all(self, query: str, **parameters: object) -> list[sqlite3.Row]:
        with self._transaction() as db:
            return db.execute(query, parameters).fetchall()

    def reports(self, selection: Selection) -> list[Report]:
        """Newest first."""
        return list(map(_report, self._selected(_REPORTS, selection)))

    def numbers(self, selection: Selection) -> list[int]:
        """Newest first."""
        return [row[0] for row in self._selected("SELECT number FROM reports", selection)]

    def _selected(self, query: str, selection: Selection) -> list[sqlite3.Row]:
        parameters = selection.model_dump(mode="json")
        return self._all(f"{query} WHERE {_SELECTED} ORDER BY number DESC", **parameters)

    def category_counts(self) -> dict[str, int]:
        rows = self._all("SELECT category, count(*) FROM reports GROUP BY category")
        return {row[0]: row[1] for row in rows}

    def open_sites(self) -> list[Site]:
        """Of the reports that have coordinates and are neither resolved nor rejected."""
        rows = self._all(
            """SELECT number, category, json_extract(answer, '$.location.lat') AS lat,
                json_extract(answer, '$.location.lon')
            FROM reports WHERE status IN ('new', 'accepted') AND lat IS NOT NULL"""
        )
        return [Site(*row) for row in rows]

    def awaiting_city(self) -> list[int]:
        """The reports that were forwarded, and whose number at the city is not yet known."""
        rows = self._all(
            """SELECT number FROM reports
            WHERE json_extract(delivery, '$.state') IN ('unsure', 'pending')"""
        )
        return [row[0] for row in rows]

    def change(
        self,
        number: int,
        status: Status | None = None,
        category: str | None = None,
        delivery: Delivery | None = None,
    ) -> Report:
        """Sets the fields that are given."""
        with self._transaction() as db:
            db.execute(
                """UPDATE reports SET status = coalesce(?, status),
                    category = coalesce(?, category), delivery = coalesce(?, delivery)
                WHERE number = ?""",
                (status, category, delivery and delivery.model_dump_json(), str(number)),
            )
        return self.report(number)

    def delete(self, number: int) -> None:
        """Erases a report and its photo. Its number is never used again."""
        draft = self._one("SELECT draft FROM reports", number)[0]
        with self._transaction() as db:
            db.execute("DELETE FROM photos WHERE draft = ?", (draft,))


def _timestamp(ago: datetime.timedelta = datetime.timedelta()) -> str:
    return (datetime.datetime.now(datetime.UTC) - ago).isoformat(timespec="microseconds")


def _report(row: sqlite3.Row) -> Report:
    nested = {name: json.loads(row[name] or "null") for name in ("answer", "graph", "delivery")}
    return Report.model_validate(dict(row) | nested)

"""Writes graphs as JSON Lines, JSON, CSV or GeoJSON, chosen by the file's extension."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from civic_jax.output.graphs import Graph, triples
from streetgraph.atomic import atomic_output
from streetgraph.errors import UserError

_EDGES = ("left", "top", "right", "bottom")
_COLUMNS = (
    *("file", "category", "score", "description", "needs_review", "lat", "lon"),
    *(*_EDGES, "relations", "error"),
)
# Where a spreadsheet is set to split at semicolons, a cell can also start in the middle of ours.
_BEFORE_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[ "]*[=+\-@])')

Row = dict[str, Any]


def check_format(path: Path) -> None:
    """Refuses an extension that names no format."""
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"cannot write {path}: end its name in one of {', '.join(_WRITERS)}")


def write_graphs(path: Path, graphs: Sequence[Graph]) -> None:
    check_format(path)
    with (
        atomic_output(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        _WRITERS[path.suffix.lower()](stream, graphs)


def _row(graph: Graph) -> Row:
    """A graph flattened round its main issue."""
    main = graph["objects"][0] if graph.get("category") else {}
    fields = {
        **graph,
        **(graph.get("location") or {}),
        **dict(zip(_EDGES, main.get("box", ()), strict=False)),
        "score": main.get("score"),
        "relations": "; ".join(triples(graph)),
    }
    return {column: fields.get(column) for column in _COLUMNS}


def _json_lines(stream: TextIO, graphs: Sequence[Graph]) -> None:
    stream.writelines(f"{json.dumps(graph)}\n" for graph in graphs)


def _json(stream: TextIO, graphs: Sequence[Graph]) -> None:
    json.dump(graphs, stream, indent=1)


def write_csv(stream: TextIO, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """For a spreadsheet: no text in it can run as a formula."""
    stream.write("\ufeff")  # Excel takes a file for UTF-8 only if it has a byte order mark.
    writer = csv.writer(stream)
    writer.writerow(columns)
    writer.writerows([_as_text(row[column]) for column in columns] for row in rows)


def _as_text(cell: Any) -> Any:
    return _BEFORE_FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def write_geojson(stream: TextIO, rows: Iterable[Row]) -> None:
    """One point for each row's `lat` and `lon`. A row without them has a null geometry."""
    features = [
        {
            "type": "Feature",
            "geometry": None
            if row["lat"] is None
            else {"type": "Point", "coordinates": [row["lon"], row["lat"]]},
            "properties": row,
        }
        for row in rows
    ]
    json.dump({"type": "FeatureCollection", "features": features}, stream)


_WRITERS: dict[str, Callable[[TextIO, Sequence[Graph]], None]] = {
    ".jsonl": _json_lines,
    ".json": _json,
    ".csv": lambda stream, graphs: write_csv(stream, _COLUMNS, map(_row, graphs)),
    ".geojson": lambda stream, graphs: write_geojson(stream, map(_row, graphs)),
}

"""Writes graphs as JSON Lines, JSON, CSV or GeoJSON, chosen by the file's extension."""

import csv
import json
from collections.abc import Callable, Sequence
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
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def check_format(path: Path) -> None:
    """Refuses an extension that names no format."""
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"cannot write {path}: end its name in one of {', '.join(_WRITERS)}")


def write_graphs(path: Path, graphs: Sequence[Graph]) -> None:
    check_format(path)
    # Excel takes a CSV file for UTF-8 only if it starts with a byte order mark.
    encoding = "utf-8-sig" if path.suffix.lower() == ".csv" else "utf-8"
    with (
        atomic_output(path) as scratch,
        scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as stream,
    ):
        _WRITERS[path.suffix.lower()](stream, graphs)


def _row(graph: Graph) -> dict[str, Any]:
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


def _csv(stream: TextIO, graphs: Sequence[Graph]) -> None:
    writer = csv.writer(stream)
    writer.writerow(_COLUMNS)
    writer.writerows(map(_as_text, _row(graph).values()) for graph in graphs)


def _as_text(cell: Any) -> Any:
    """Keeps a spreadsheet from running a file's or a class's name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _geojson(stream: TextIO, graphs: Sequence[Graph]) -> None:
    """A photo without a location is kept, with a null geometry."""
    features = [
        {
            "type": "Feature",
            "geometry": graph.get("location")
            and {"type": "Point", "coordinates": [graph["location"][x] for x in ("lon", "lat")]},
            "properties": _row(graph),
        }
        for graph in graphs
    ]
    json.dump({"type": "FeatureCollection", "features": features}, stream)


_WRITERS: dict[str, Callable[[TextIO, Sequence[Graph]], None]] = {
    ".jsonl": _json_lines,
    ".json": _json,
    ".csv": _csv,
    ".geojson": _geojson,
}

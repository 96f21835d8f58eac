"""One self-contained HTML page with every photo's boxes and graph, sorted by category."""

import functools
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from civic_jax.output import drawing
from civic_jax.output.graphs import Graph
from civic_jax.photos.reading import open_photo
from streetgraph.atomic import atomic_output
from streetgraph.errors import UserError
from streetgraph.threads import map_in_threads

_CARDS_PER_PAGE = 60
# Thumbnails shrink as their number grows, which keeps 5,000 of them to about 30 MB.
_PIXELS_IN_ALL = 160_000_000
_THUMBNAIL_SIDES = (128, 480)


def write_report(path: Path, graphs: Sequence[Graph]) -> None:
    """Each category lists the photos that need review first, and then the surest."""
    described = sorted((graph for graph in graphs if "error" not in graph), key=_order)
    side = int(np.clip((_PIXELS_IN_ALL / max(len(described), 1)) ** 0.5, *_THUMBNAIL_SIDES))
    sections: dict[str, list[dict[str, Any]]] = {}
    for card in map_in_threads(functools.partial(_card, side=side), described):
        sections.setdefault(card["category"] or "no known issue", []).append(card)
    page = drawing.TEMPLATES.get_template("report.html").stream(
        sections=sections,
        failures=[graph for graph in graphs if "error" in graph],
        total=len(graphs),
        to_review=sum(graph["needs_review"] for graph in described),
        per_page=_CARDS_PER_PAGE,
    )
    with atomic_output(path) as scratch:
        page.dump(str(scratch), "utf-8", errors="backslashreplace")


def _order(graph: Graph) -> tuple[bool, str, bool, float]:
    category = graph["category"]
    score = graph["objects"][0]["score"] if category else 0
    return category is None, category or "", not graph["needs_review"], -score


def _card(graph: Graph, side: int) -> dict[str, Any]:
    return drawing.card(graph, _thumbnail(graph["file"], side))


def _thumbnail(file: str, side: int) -> str:
    try:
        image = open_photo(file, side).image
    except UserError:
        return ""  # Moved or damaged since it was described.
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", quality=60, method=2)
    return drawing.data_url(buffer.getvalue(), "image/webp")

"""A photo's Civic Issue Graph as the JSON object that `describe` gives."""

from collections.abc import Sequence
from typing import Any

from civic_jax.detector.findings import Findings
from civic_jax.photos.painting import pixel_box
from civic_jax.photos.reading import Photo
from civic_jax.relations.scene import Relation

Graph = dict[str, Any]

NO_ISSUE = "The photo shows none of the known issues."
_PHRASES = {"pothole": "a pothole", "crack": "a crack", "manhole": "an open manhole"}


def make_graph(
    file: str | None, photo: Photo, findings: Findings, relations: Sequence[Relation]
) -> Graph:
    """Boxes are whole pixels of the upright photo."""
    size = (photo.width, photo.height)
    return {
        "file": file,
        "width": photo.width,
        "height": photo.height,
        "objects": [
            {"label": label, "score": round(score, 3), "box": list(pixel_box(box, size))}
            for label, score, box in findings.objects
        ],
        "relations": [{**one._asdict(), "score": round(one.score, 3)} for one in relations],
        "category": findings.category,
        "description": _description(findings, relations),
        "needs_review": bool(findings.needs_review),
        "location": photo.location,
    }


def triples(graph: Graph) -> list[str]:
    """The relations in words, such as "pothole on street"."""
    labels = [one["label"] for one in graph.get("objects", [])]
    return [
        f"{labels[one['subject']]} {one['predicate']} {labels[one['object']]}"
        for one in graph.get("relations", [])
    ]


def sentence(category: str, place: Sequence[str] = ()) -> str:
    """Such as "A pothole on the street." `place` is a predicate and its object, if known."""
    words = f"{_PHRASES.get(category, category)} {' the '.join(place)}".strip()
    return f"{words[0].upper()}{words[1:]}."


def _description(findings: Findings, relations: Sequence[Relation]) -> str:
    if findings.category is None:
        return NO_ISSUE
    places = (
        (one.predicate, findings.objects[one.object].label)
        for one in relations
        if findings.objects[one.subject].label == findings.category
    )
    return sentence(findings.category, next(places, ()))

"""Draws a graph's boxes and relations over its photo, as SVG."""

import base64
from typing import Any

import jinja2

from civic_jax.detector.findings import is_issue
from civic_jax.output.graphs import Graph

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("civic_jax.output"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def picture(graph: Graph, jpeg: bytes) -> str:
    """A whole SVG file, plain enough for a phone: no scores, and only the sentence's relation."""
    objects, category = graph["objects"], graph["category"]
    spoken = [one for one in graph["relations"] if objects[one["subject"]]["label"] == category]
    drawn = card({**graph, "relations": spoken[:1]}, data_url(jpeg, "image/jpeg"))
    return TEMPLATES.get_template("picture.svg").render(card=drawn, standalone=True)


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def card(graph: Graph, thumbnail: str) -> dict[str, Any]:
    """The issues, and the context that they are related to, in a frame 300 units wide."""
    related = {one["object"] for one in graph["relations"]}
    scale = 300 / graph["width"]
    shapes = {}
    for index, one in enumerate(graph["objects"]):
        if is_issue(one["label"]) or index in related:
            left, top, right, bottom = (round(edge * scale) for edge in one["box"])
            shapes[index] = {
                **one,
                "kind": "issue" if is_issue(one["label"]) else "context",
                "box": (left, top, right - left, bottom - top),
                "centre": ((left + right) // 2, (top + bottom) // 2),
            }
    frame_height = round(graph["height"] * scale)
    return {**graph, "shapes": shapes, "frame_height": frame_height, "thumbnail": thumbnail}

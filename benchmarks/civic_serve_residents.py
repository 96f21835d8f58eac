"""Plays residents who send labelled photos to a running `civic serve`, and answer by the labels.

    python benchmarks/civic_serve_residents.py --data_dir=data --clean_photos="streets/*"

A resident corrects a wrong category, and draws the true box when the model's overlaps none by
half. The photos are of the validation split, which leaves the test split for judging the result.
"""

import collections
import json
from collections.abc import Sequence
from typing import Any

import httpx2
import numpy as np
from absl import app, flags, logging

from civic_issues.loading import load_labelled_photos
from civic_jax.annotations.records import LabelledPhoto
from civic_jax.boxes import area, iou
from civic_jax.detector.findings import is_issue
from civic_jax.intake.reports import OTHER
from civic_jax.output.graphs import Graph
from civic_jax.photos.finding import find_photos

_URL = flags.DEFINE_string("url", "http://127.0.0.1:8311/", "The service, with a high --max_rate.")
_DATA_DIR = flags.DEFINE_string("data_dir", None, "Where `civic prepare` wrote.", required=True)
_EACH = flags.DEFINE_integer("each", 16, "The most photos of one issue.")
_CLEAN = flags.DEFINE_multi_string("clean_photos", [], "Photos with none of the known issues.")


def _answer(graph: Graph, truth: LabelledPhoto | None) -> dict[str, Any]:
    if truth is None:
        return {"category": OTHER}
    if graph["category"] in truth.labels:
        boxes = truth.boxes_of(graph["category"])
        shown = np.divide(graph["objects"][0]["box"], [graph["width"], graph["height"]] * 2)
        if iou(shown, boxes).max() >= 0.5:
            return {"category": graph["category"]}
    category = graph["category"] if graph["category"] in truth.labels else _issue(truth)
    boxes = truth.boxes_of(category)
    return {"category": category, "box": boxes[area(boxes).argmax()].tolist()}


def _issue(photo: LabelledPhoto) -> str:
    return next(filter(is_issue, photo.labels), "")


def main(_: Sequence[str]) -> None:
    by_issue = collections.defaultdict(list)
    for photo in load_labelled_photos(_DATA_DIR.value, None, "validation"):
        if _issue(photo):
            by_issue[_issue(photo)].append(photo)
    uploads: list[tuple[bytes, LabelledPhoto | None]] = [
        (photo.photo, photo) for photos in by_issue.values() for photo in photos[: _EACH.value]
    ]
    uploads += [(file.read_bytes(), None) for file in find_photos(_CLEAN.value)]
    service = httpx2.Client(base_url=_URL.value, timeout=600)
    counts = collections.Counter(reports=len(uploads))
    for content, truth in uploads:
        draft = service.post("api/drafts", files={"photo": content}).raise_for_status().json()
        answer = _answer(draft["graph"], truth) | {"address": "not given"}
        service.post(f"api/drafts/{draft['draft']}/submit", json=answer).raise_for_status()
        counts["categories corrected"] += answer["category"] != (
            draft["graph"]["category"] or OTHER
        )
        counts["boxes drawn"] += "box" in answer
    print(json.dumps(counts))


if __name__ == "__main__":
    logging.set_verbosity(logging.WARNING)
    app.run(main)

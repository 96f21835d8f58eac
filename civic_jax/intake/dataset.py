"""Confirmed and corrected reports as training data, without their notes and locations."""

import csv
import io
import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np
from PIL import Image

from civic_jax.detector.findings import is_issue
from civic_jax.intake.reports import OTHER, NotFound, Report, Selection
from civic_jax.intake.store import Store
from civic_jax.photos.painting import pixel_box
from civic_jax.triples.files import TripleRecord, triples_line
from civic_jax.vocabulary import Triple


def write_dataset(stream: IO[bytes], store: Store, selection: Selection) -> None:
    """A zip of the folder `reports`: photos and labels for `prepare`, and triples for `adapt`."""
    reports = [one for one in store.reports(selection) if one.status != "rejected"]
    if not reports:
        raise NotFound("no report to learn from: the filters match none that is not rejected")
    labels = io.StringIO()
    table = csv.writer(labels)
    table.writerow(["file", "label", "xmin", "ymin", "xmax", "ymax"])
    with zipfile.ZipFile(stream, "w") as archive:
        for report in reports:
            name, jpeg = f"photos/{report.number}.jpg", store.photo(report.number)
            archive.writestr(f"reports/{name}", jpeg)
            size = Image.open(io.BytesIO(jpeg)).size
            rows = [(name, label, *pixel_box(box, size)) for label, box in _boxes(report)]
            label = "" if report.category == OTHER else report.category
            table.writerows(rows or [(name, label, "", "", "", "")])
        archive.writestr("reports/labels.csv", labels.getvalue())
        archive.writestr("reports/triples.jsonl", "".join(map(triples_line, _triples(reports))))


def _boxes(report: Report) -> list[tuple[str, np.ndarray]]:
    """The resident's box, or else the model's that they accepted, as fractions of the photo.

    A box that the model gave another class says nothing of where the true issue is.
    """
    graph, category = report.marked_graph, report.category
    if category == OTHER:
        return []
    is_confirmed = category == graph["category"]
    return [
        (one["label"], np.divide(one["box"], [graph["width"], graph["height"]] * 2))
        for one in graph["objects"]
        if one["label"] == category or (is_confirmed and is_issue(one["label"]))
    ]


def _triples(reports: list[Report]) -> Iterator[TripleRecord]:
    for report in reports:
        if (place := report.answer.relation) and report.category != OTHER:
            triple = Triple(report.category, place.predicate, place.object)
            yield TripleRecord((triple,), report.description)

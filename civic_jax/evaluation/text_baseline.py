"""Compares the heads with OWL-ViT's text queries, at OWL-ViT's own input size."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.features import squashed
from civic_jax.backbones.owlvit import OwlVit
from civic_jax.detector.evidence import text_evidence
from civic_jax.detector.findings import Findings
from civic_jax.detector.queries import embed_queries
from civic_jax.evaluation.metrics import class_score, recall_at_false_alarms
from streetgraph.threads import map_in_threads

FALSE_ALARMS = 0.08
_WORDS = {
    "garbage": ("garbage", "pile of trash", "litter"),
    "pothole": ("pothole", "hole in the road"),
    "manhole": ("open manhole", "manhole"),
    "crack": ("crack in the road", "crack"),
}

Scores = dict[str, float]


def text_scores(model: str, classes: Sequence[str], images: Iterable[Image.Image]) -> list[Scores]:
    """For each photo and class, the logit of the best box."""
    queries = embed_queries(model, {name: _WORDS.get(name, (name,)) for name in classes})
    tower = OwlVit(model)

    def score(image: Image.Image) -> Scores:
        output = tower(np.asarray(squashed(image, tower.size))[None])
        evidence = text_evidence(queries, output.classifiers[0], output.boxes[0])
        return {name: one.logit for name, one in evidence.items()}

    return list(map_in_threads(score, images))


def compare_recall(
    photos: Sequence[LabelledPhoto], findings: Sequence[Findings], text: Sequence[Scores]
) -> dict[str, Any]:
    """Photo-level recall for each source and class, at the same rate of false alarms.

    `findings` and `text` may go on past `photos`, for clean streets. False alarms are counted on
    the source's own photos without the class, and again on those clean streets.
    """
    ours = [{name: class_score(one, name) for name in text[0]} for one in findings]
    clean = range(len(photos), len(findings))
    results = {}
    for source, name in sorted(
        {(one.source, x) for one in photos for x in one.present & {*text[0]}}
    ):
        rows = [index for index, photo in enumerate(photos) if photo.source == source]
        shown = [index for index in rows if name in photos[index].present]
        others = [index for index in rows if index not in shown]
        results[f"{source}: {name}"] = {"photos": len(shown)} | {
            f"{model}_against_{kind}": recall_at_false_alarms(
                [scores[i][name] for i in shown], [scores[i][name] for i in absent], FALSE_ALARMS
            )
            for kind, absent in (("source", others), ("clean", clean))
            for model, scores in (("heads", ours), ("text", text))
        }
    return results

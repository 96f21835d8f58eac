"""Decides from the evidence what a photo shows."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from civic_jax.annotations.classes import CLOSED_MANHOLE
from civic_jax.boxes import area, intersection, iou
from civic_jax.detector.evidence import Evidence
from civic_jax.detector.queries import HOUSEHOLD, SURFACES, WATER_LOGGING
from civic_jax.relations.scene import Scene
from civic_jax.vocabulary import CONTEXT_CLASSES, ISSUE_CLASSES

_MOST_ISSUES = 6
_MOST_OBJECTS = 16
_LEAST_OBJECT_SCORE = 0.4
_LEAST_SURFACE_SCORE = 0.05


@dataclasses.dataclass(frozen=True)
class Calibration:
    """Turns evidence into decisions.

    Attributes:
      scales: each class's slope and bias, from its logit to the logit of a probability.
      threshold: the probability from which an issue is reported.
      review_below: the confidence under which an answer needs review.
    """

    scales: Mapping[str, Sequence[float]]
    threshold: float = 0.5
    review_below: float = 0.5

    def probability(self, name: str, logit: float) -> float:
        slope, bias = self.scales[name]
        return 0.5 + 0.5 * math.tanh((slope * logit + bias) / 2)


class Detection(NamedTuple):
    """`box` is (left, top, right, bottom) as fractions of the photo."""

    label: str
    score: float
    box: Float[np.ndarray, " 4"]


class Findings(NamedTuple):
    """The answer for one photo.

    Attributes:
      objects: those to report: issues, the category's best box first, and then context.
      candidates: each class's boxes however unlikely, best first.
    """

    category: str | None
    confidence: float
    needs_review: bool
    objects: list[Detection]
    candidates: dict[str, list[Detection]]

    def scene(self, width: int, height: int) -> Scene:
        """The objects as the relation model takes them."""
        boxes = np.array([one.box for one in self.objects], np.float32).reshape(-1, 4)
        return Scene(
            labels=tuple(one.label for one in self.objects),
            boxes=boxes * np.array([width, height] * 2, np.float32),
            scores=np.array([one.score for one in self.objects], np.float32),
            is_issue=np.array([is_issue(one.label) for one in self.objects], bool),
        )


def is_issue(label: str) -> bool:
    return label not in CONTEXT_CLASSES and label != CLOSED_MANHOLE


def decide(evidence: Mapping[str, Evidence], calibration: Calibration) -> Findings:
    """The category is the likeliest issue, if any is likely enough."""
    candidates = {
        name: _detections(name, one, calibration) for name, one in evidence.items() if one.boxes
    }
    household = [one for one in candidates.pop(HOUSEHOLD, []) if one.score >= 0.5]
    for name in candidates.keys() & ISSUE_CLASSES:
        doubted = (_explained_away(one, household) for one in candidates[name])
        candidates[name] = sorted(doubted, key=lambda one: -one.score)
    everything = sorted(
        (one for listed in candidates.values() for one in listed),
        # Water logging is the least trusted, and a wet pothole is a pothole.
        key=lambda one: (one.label == WATER_LOGGING, -one.score),
    )
    issues = distinct(
        [one for one in everything if is_issue(one.label) and one.score >= calibration.threshold]
    )[:_MOST_ISSUES]
    category = issues[0].label if issues else None
    confidence = _confidence(category, candidates)
    near_miss = not issues and any(
        is_issue(one.label) and one.score >= calibration.threshold / 2 for one in everything
    )
    has_water = any(one.label == WATER_LOGGING for one in issues)
    needs_review = confidence < calibration.review_below or near_miss or has_water
    things = [one for one in everything if not is_issue(one.label) and one.label not in SURFACES]
    # Surfaces are listed only for an issue to lie on: indoors, a floor would pass for a street.
    surfaces = [candidates[name][0] for name in SURFACES if issues and name in candidates]
    context = [one for one in surfaces if one.score >= _LEAST_SURFACE_SCORE]
    context += [one for one in things if one.score >= _LEAST_OBJECT_SCORE]
    context = sorted(context[: _MOST_OBJECTS - len(issues)], key=lambda one: -one.score)
    return Findings(category, confidence, needs_review, issues + context, candidates)


def _detections(name: str, evidence: Evidence, calibration: Calibration) -> list[Detection]:
    """The best box has the class's probability, and the others have less in proportion."""
    probability, best = calibration.probability(name, evidence.logit), evidence.boxes[0][0]
    return [
        Detection(name, probability * (score + 1e-12) / (best + 1e-12), box)
        for score, box in evidence.boxes
    ]


def _explained_away(issue: Detection, things: Sequence[Detection]) -> Detection:
    """Lowers the score of an issue that lies mostly on one of `things`."""
    on = (one.score for one in things if intersection(one.box, issue.box) > area(issue.box) / 2)
    return issue._replace(score=issue.score * (1 - max(on, default=0)))


def distinct(detections: Sequence[Detection]) -> list[Detection]:
    """One thing gets one label: the first."""
    kept: list[Detection] = []
    for one in detections:
        if all(iou(one.box, other.box) < 0.6 for other in kept):
            kept.append(one)
    return kept


def _confidence(category: str | None, candidates: Mapping[str, Sequence[Detection]]) -> float:
    """The chance that the category is there, and no other issue or look-alike of one is."""
    chances = {
        name: listed[0].score
        for name, listed in candidates.items()
        if name not in CONTEXT_CLASSES and name != WATER_LOGGING
    }
    return math.prod(p if name == category else 1 - p for name, p in chances.items())

"""Fits the probabilities and thresholds on photos that the heads were not trained on."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import scipy.optimize
from jaxtyping import Bool, Float
from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.detector.evidence import Evidence
from civic_jax.detector.findings import Calibration, decide
from civic_jax.detector.queries import QUERIES, SLOPE
from civic_jax.detector.views import issue_free_views
from civic_jax.photos.reading import open_named_photo, open_photo

# Both leave room for chance under the aims of 8% and 20%, as the samples are small.
CLEAN_FLAGGED = 0.04
REVIEWED = 0.15
_LEAST_THRESHOLD = 0.2

PhotoEvidence = Mapping[str, Evidence]


def calibrate(
    start: Calibration,
    evidence: Callable[[Iterable[Image.Image]], list[dict[str, Evidence]]],
    validation: Sequence[LabelledPhoto],
    classes: Sequence[str],
    clean_photos: Sequence[Path] | None,
) -> Calibration:
    """`start` with new scales for `classes`, and new thresholds unless `clean_photos` is None."""
    labelled = evidence(open_photo(photo.photo).image for photo in validation)
    issue_free = evidence(view.image for view in issue_free_views(validation))
    present = [photo.present for photo in validation] + [frozenset()] * len(issue_free)
    scales = class_scales(classes, labelled + issue_free, present) if classes else {}
    fitted = dataclasses.replace(start, scales={**start.scales, **scales})
    if clean_photos is None:
        return fitted
    clean = evidence(open_named_photo(file).image for file in clean_photos)
    issues = [x for x, one in zip(labelled, validation, strict=True) if one.is_boxed]
    return with_thresholds(fitted, issues or labelled, [clean, issue_free])


def fit_scales(
    logits: Float[np.ndarray, "photos classes"], present: Bool[np.ndarray, "photos classes"]
) -> Float[np.ndarray, "classes 2"]:
    """Platt scaling, with one slope for all classes and a prior that serves where data are few."""

    def cost(theta: np.ndarray) -> float:
        scaled = np.exp(theta[0]) * logits + theta[1:]
        entropy = np.logaddexp(0, np.where(present, -scaled, scaled)).sum()
        return entropy + 2 * theta[0] ** 2 + 0.5 * (theta[1:] ** 2).sum()

    theta = scipy.optimize.minimize(cost, np.zeros(1 + logits.shape[1])).x
    return np.stack([np.full_like(theta[1:], np.exp(theta[0])), theta[1:]], axis=1)


def class_scales(
    classes: Sequence[str], evidence: Sequence[PhotoEvidence], present: Sequence[Collection[str]]
) -> dict[str, list[float]]:
    """The slope and bias of each trained class."""
    logits = np.array([[one[name].logit for name in classes] for one in evidence])
    labelled = np.array([[name in names for name in classes] for names in present])
    return dict(zip(classes, fit_scales(logits, labelled).tolist(), strict=True))


def query_scales() -> dict[str, list[float]]:
    """The slope and bias of each class that is found from text."""
    return {name: [SLOPE, -SLOPE * query.even_logit] for name, query in QUERIES.items()}


def with_thresholds(
    calibration: Calibration,
    issues: Sequence[PhotoEvidence],
    clean_sets: Sequence[Sequence[PhotoEvidence]],
) -> Calibration:
    """Flags few of each of the `clean_sets`, and sends the least sure of the `issues` to review."""
    keenest, threshold = dataclasses.replace(calibration, threshold=0), _LEAST_THRESHOLD
    for clean in filter(None, clean_sets):
        found = (decide(evidence, keenest) for evidence in clean)
        alarms = [one.objects[0].score if one.category else 0.0 for one in found]
        threshold = max(threshold, float(np.quantile(alarms, 1 - CLEAN_FLAGGED)))
    calibration = dataclasses.replace(calibration, threshold=threshold)
    confidences = [decide(evidence, calibration).confidence for evidence in issues]
    return dataclasses.replace(calibration, review_below=float(np.quantile(confidences, REVIEWED)))

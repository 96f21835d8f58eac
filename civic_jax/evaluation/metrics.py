"""The detector's measures. Each takes labelled photos and the findings for them, in order."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.boxes import iou
from civic_jax.detector.findings import Findings

Photos = Sequence[LabelledPhoto]


def share(values: Iterable[bool | float]) -> float | None:
    """The mean, or None if there are no values."""
    listed = list(values)
    return float(np.mean(listed)) if listed else None


def is_right(photo: LabelledPhoto, findings: Findings) -> bool:
    """Whether the category is any of the photo's labelled issues. No category is wrong."""
    return findings.category in photo.present


def is_located(photo: LabelledPhoto, findings: Findings) -> bool:
    """Whether the first object also has an IoU of a half with a true box of its class."""
    if not is_right(photo, findings):
        return False
    first = findings.objects[0]
    return bool((iou(photo.boxes_of(first.label), first.box) >= 0.5).any())


def issue_accuracy(
    photos: Photos, findings: Sequence[Findings], classes: Sequence[str]
) -> dict[str, Any]:
    """For the photos of each class, and as the mean over classes."""
    by_class: dict[str, dict[str, Any]] = {}
    for name in classes:
        pairs = [pair for pair in zip(photos, findings, strict=True) if name in pair[0].present]
        if pairs:
            boxed = [pair for pair in pairs if pair[0].is_boxed]
            by_class[name] = {
                "photos": len(pairs),
                "right_first": share(is_right(*pair) for pair in pairs),
                "right_box": share(is_located(*pair) for pair in boxed),
                "ap50": box_ap50(photos, findings, name) if boxed else None,
            }
    means = {
        measure: share(one[measure] for one in by_class.values() if one[measure] is not None)
        for measure in ("right_first", "right_box", "ap50")
    }
    return {**means, "classes": by_class}


def average_precision(scores: Sequence[float], hits: Sequence[bool], positives: int) -> float:
    """The area under the interpolated precision-recall curve, at every point (Pascal VOC 2010)."""
    ranked = np.array(hits, bool)[np.argsort(-np.array(scores), kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[ranked].sum() / max(positives, 1))


def box_ap50(photos: Photos, findings: Sequence[Findings], name: str) -> float:
    """On the photos of sources that box this class: elsewhere a detection may well be right."""
    scores, hits, positives = [], [], 0
    for photo, found in zip(photos, findings, strict=True):
        truth = photo.boxes_of(name)
        if name not in photo.labelled_classes or (name in photo.present and not len(truth)):
            continue
        positives += len(truth)
        for detection in found.candidates.get(name, []):
            overlaps = iou(truth, detection.box)
            scores.append(detection.score)
            hits.append(bool((overlaps >= 0.5).any()))
            if hits[-1]:
                truth = np.delete(truth, overlaps.argmax(), axis=0)
    return average_precision(scores, hits, positives)


def class_score(findings: Findings, name: str) -> float:
    """The probability that the class is in the photo."""
    return max((one.score for one in findings.candidates.get(name, [])), default=0.0)


def photo_ap(photos: Photos, findings: Sequence[Findings], name: str) -> float:
    """The average precision of ranking whole photos by this class."""
    hits = [name in photo.present for photo in photos]
    return average_precision([class_score(one, name) for one in findings], hits, sum(hits))


def review_rates(photos: Photos, findings: Sequence[Findings]) -> dict[str, Any]:
    """How many photos are sent to review, and how many of the wrong answers are among them."""
    wrong = [x for photo, x in zip(photos, findings, strict=True) if not is_right(photo, x)]
    return {
        "flagged": share(one.needs_review for one in findings),
        "wrong_answers": len(wrong),
        "wrong_answers_caught": share(one.needs_review for one in wrong),
    }


def calibration_error(photos: Photos, findings: Sequence[Findings]) -> float | None:
    """The expected gap between the category's score and its chance of being right, in 5 bins."""
    pairs = zip(photos, findings, strict=True)
    answers = np.array([(x.objects[0].score, is_right(one, x)) for one, x in pairs if x.category])
    if not len(answers):
        return None
    bins = np.minimum(answers[:, 0] * 5, 4).astype(int)
    return float(np.abs(np.bincount(bins, answers[:, 0] - answers[:, 1])).sum() / len(answers))


def recall_at_false_alarms(
    positives: Sequence[float], negatives: Sequence[float], rate: float
) -> float | None:
    """The share of positives above the lowest threshold that at most `rate` of negatives pass."""
    if not len(negatives):
        return None
    threshold = sorted(negatives, reverse=True)[int(rate * len(negatives))]
    return share(score > threshold for score in positives)

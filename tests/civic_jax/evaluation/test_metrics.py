import numpy as np
import pytest
import shapely

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.boxes import iou
from civic_jax.detector.findings import Detection, Findings
from civic_jax.evaluation import metrics

HERE, THERE = np.array([0, 0, 0.4, 0.4]), np.array([0.5, 0.5, 0.9, 0.9])


def photo(*labels):
    boxes = np.array([HERE] * len(labels)).reshape(-1, 4)
    return LabelledPhoto("", "", b"", labels, boxes, frozenset(labels), frozenset(labels))


def found(label=None, *scored):
    objects = [Detection(label, score, box) for score, box in scored]
    return Findings(label, 1, False, objects, {label: objects})


def test_iou_agrees_with_shapely():
    corners = np.sort(np.random.default_rng(0).random((2, 50, 2, 2)), axis=2).reshape(2, 50, 4)
    first, second = (shapely.box(*boxes.T) for boxes in corners)
    expected = shapely.area(first & second) / shapely.area(first | second)
    np.testing.assert_allclose(iou(*corners), expected, atol=1e-6)


def test_accuracy_is_a_mean_over_classes_and_any_labelled_issue_is_right():
    photos = [photo("crack", "pothole"), photo("crack"), photo("crack"), photo("crack")]
    answers = [found("pothole", (1, HERE)), found("crack", (1, THERE)), found(), found()]
    scores = metrics.issue_accuracy(photos, answers, ["crack", "pothole", "garbage"])
    assert scores["right_first"] == (2 / 4 + 1) / 2
    assert scores["right_box"] == (1 / 4 + 1) / 2


def test_ap50_counts_a_second_hit_as_false_and_ignores_unlabelled_sources():
    photos = [photo("crack"), photo("crack"), photo("crack"), photo("garbage")]
    answers = [
        found("crack", (0.9, HERE), (0.8, HERE)),
        found("crack", (0.7, HERE)),
        found(),
        found("crack", (1, THERE)),
    ]
    assert metrics.box_ap50(photos, answers, "crack") == pytest.approx((1 + 2 / 3) / 3)


def test_recall_allows_exactly_the_stated_false_alarms():
    assert metrics.recall_at_false_alarms([7, 7.5, 9, 20], list(range(10)), 0.2) == 0.75

"""Tables 2 and 8: accuracy for each category, F1 and the confusion table."""

import collections
import logging
import statistics
from collections.abc import Sequence
from typing import Any

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.vocabulary import CONTEXT_CLASSES
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)
NO_ISSUE = "none"


def categorised(photos: Sequence[LabelledPhoto]) -> tuple[list[LabelledPhoto], list[str]]:
    """The photos that have one category, and those categories. Context beside one is ignored."""
    if not all(photo.photo for photo in photos):
        raise UserError("the dataset has boxes without photos: prepare it with its photos")
    shown = [one.present - set(CONTEXT_CLASSES) or one.present or {NO_ISSUE} for one in photos]
    single = [index for index, names in enumerate(shown) if len(names) == 1]
    if not single:
        raise UserError("no photo has just one category: give more photos, or a --class_map")
    if left_out := len(photos) - len(single):
        _log.warning("left out %d photos that have several categories", left_out)
    return [photos[index] for index in single], [min(shown[index]) for index in single]


def classification_scores(truth: Sequence[str], answers: Sequence[str]) -> dict[str, Any]:
    """`f1` is the mean over the true categories. `confusion` counts each one's answers."""
    confusion: dict[str, collections.Counter[str]] = {
        x: collections.Counter() for x in sorted(truth)
    }
    for name, answer in zip(truth, answers, strict=True):
        confusion[name][answer] += 1
    classes = {
        name: {
            "photos": given.total(),
            "accuracy": given[name] / given.total(),
            "f1": 2 * given[name] / (given.total() + answers.count(name)),
        }
        for name, given in confusion.items()
    }
    return {
        "photos": len(truth),
        "accuracy": sum(given[name] for name, given in confusion.items()) / len(truth),
        "f1": statistics.fmean(one["f1"] for one in classes.values()),
        "classes": classes,
        "confusion": {name: dict(given.most_common()) for name, given in confusion.items()},
    }

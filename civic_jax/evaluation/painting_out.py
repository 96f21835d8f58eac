"""Tests that the detector sees the issue and not the kind of photo."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.boxes import area
from civic_jax.detector.findings import Findings
from civic_jax.evaluation.metrics import is_right, share
from civic_jax.photos.painting import boxes_elsewhere, paint_out
from civic_jax.photos.reading import open_photo

Detect = Callable[[Iterable[Image.Image]], list[Findings]]


def painting_out(
    photos: Sequence[LabelledPhoto], findings: Sequence[Findings], detect: Detect
) -> dict[str, Any]:
    """Of photos with the right category, the share that lose it when painted. Means over classes.

    The category's true boxes are filled with the photo's mean colour; the control fills boxes of
    the same sizes elsewhere.
    """
    random = np.random.default_rng(0)
    cases = [
        (photo, found.category, photo.boxes_of(found.category))
        for photo, found in zip(photos, findings, strict=True)
        if found.category and photo.is_boxed and is_right(photo, found)
    ]
    issues = [boxes for _, _, boxes in cases]
    controls = [boxes_elsewhere(boxes, random) for boxes in issues]

    def removed(boxes: Sequence[np.ndarray]) -> dict[str, Any]:
        images = (open_photo(photo.photo).image for photo, _, _ in cases)
        lost: dict[str, list[bool]] = {}
        for (_, name, _), found in zip(cases, detect(map(paint_out, images, boxes)), strict=True):
            lost.setdefault(name, []).append(found.category != name)
        by_class = {name: float(np.mean(values)) for name, values in lost.items()}
        painted = share(area(one).sum() for one in boxes)
        return {"removed": share(by_class.values()), "area": painted, "classes": by_class}

    return {"photos": len(cases), "issue": removed(issues), "elsewhere": removed(controls)}

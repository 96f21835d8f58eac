"""All the measures of a detector on labelled photos."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.cache import FeatureCache
from civic_jax.checkpoints import AnyDetector
from civic_jax.detector.findings import Findings, is_issue
from civic_jax.evaluation import metrics, text_baseline
from civic_jax.evaluation.detecting import detect
from civic_jax.evaluation.painting_out import painting_out
from civic_jax.photos.reading import open_named_photo, open_photo
from streetgraph.errors import UserError


class Evaluation:
    """Runs the detector on `photos` and on `clean` streets; each method then gives some figures."""

    def __init__(
        self,
        detector: AnyDetector,
        cache: FeatureCache,
        photos: Sequence[LabelledPhoto],
        clean: Sequence[Path] = (),
    ) -> None:
        self._detector, self._cache, self._clean = detector, cache, clean
        self._classes = list(filter(is_issue, detector.trained_classes))
        self._shown = {name for photo in photos for name in photo.present}
        if not all(photo.photo for photo in photos):
            raise UserError("the dataset has boxes without photos: prepare it with its photos")
        if self._shown and not self._shown & set(detector.trained_classes):
            raise UserError(
                f"the photos show {', '.join(sorted(self._shown))} and the detector knows "
                f"{', '.join(self._classes)}: give a --class_map, or a --checkpoint that has them"
            )
        self.photos = photos
        everything = self._detect(self._images())
        self.findings, self._clean_findings = everything[: len(photos)], everything[len(photos) :]

    def accuracy(self) -> dict[str, Any]:
        """Where only some photos have boxes, those give the headline, and the rest stand apart."""
        pairs = list(zip(self.photos, self.findings, strict=True))
        exact = {photo.source for photo in self.photos if photo.is_boxed}
        boxed = [pair for pair in pairs if pair[0].source in exact]
        unboxed = [pair for pair in pairs if pair[0].source not in exact]
        results = self._accuracy(boxed or unboxed)
        if boxed and unboxed:
            results["sources_without_boxes"] = self._accuracy(unboxed)
        if unknown := sorted(filter(is_issue, self._shown - set(self._classes))):
            results["classes_not_scored"] = unknown
        clean = self._clean_findings + [found for photo, found in pairs if not photo.present]
        if clean:
            results["clean"] = {
                "photos": len(clean),
                "flagged": metrics.share(one.category is not None for one in clean),
                "needs_review": metrics.share(one.needs_review for one in clean),
            }
        return results

    def painting_out(self) -> dict[str, Any]:
        return painting_out(self.photos, self.findings, self._detect)

    def against_text_queries(self) -> dict[str, Any]:
        text = text_baseline.text_scores(self._cache.towers.owlvit, self._classes, self._images())
        return text_baseline.compare_recall(self.photos, self.findings + self._clean_findings, text)

    def _accuracy(self, pairs: Sequence[tuple[LabelledPhoto, Findings]]) -> dict[str, Any]:
        issues = [pair for pair in pairs if pair[0].present & set(self._classes)]
        photos, findings = [photo for photo, _ in issues], [found for _, found in issues]
        return {
            "photos": len(issues),
            **metrics.issue_accuracy([x for x, _ in pairs], [x for _, x in pairs], self._classes),
            "calibration_error": metrics.calibration_error(photos, findings),
            "needs_review": metrics.review_rates(photos, findings),
        }

    def _images(self) -> Iterator[Image.Image]:
        labelled = (open_photo(photo.photo).image for photo in self.photos)
        return itertools.chain(labelled, (open_named_photo(file).image for file in self._clean))

    def _detect(self, images: Iterable[Image.Image]) -> list[Findings]:
        return detect(self._detector, self._cache, images)

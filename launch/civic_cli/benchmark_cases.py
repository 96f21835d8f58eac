"""What `civic benchmark` times. Each case imports only what it uses, as the commands do."""

import dataclasses
import functools
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from civic_jax.backbones.features import Towers
    from streetgraph.benchmarking.suite import Case
    from streetgraph.benchmarking.work import Work

_PHOTOS = 8
_SCENES = 32
_PAIRS = 128
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclasses.dataclass(frozen=True)
class CivicCases:
    """Size 1 is 8 photos, 32 scenes, 128 pairs of objects or 128 complaints.

    Attributes:
      photos: for `describe`; by default, noise, which has no issue and so no relations.
    """

    photos: Sequence[Path]
    checkpoints: Sequence[str]
    towers: "Towers"

    def table(self) -> dict[str, "Case"]:
        return {
            "prepare": self.prepare,
            "input": self.input,
            "train_owl_heads": self.train_heads,
            "train_motifnet": functools.partial(self.train_relations, "motifnet"),
            "train_adversarial": functools.partial(self.train_relations, "adversarial"),
            "train_finetuning": functools.partial(self.train_relations, "finetuning"),
            "relate": self.relate,
            "metrics": self.metrics,
            "triples": self.triples,
            "describe": self.describe,
        }

    def prepare(self, size: int, folder: Path) -> "Work":
        from civic_issues import builder
        from streetgraph.benchmarking.work import Work

        source, runs = _labelled_folder(size, folder), itertools.count()

        def call() -> str:
            return builder.prepare(builder.read_config("boxes", [source]), folder / str(next(runs)))

        return Work(call, size * _PHOTOS, "photos")

    def input(self, size: int, folder: Path) -> "Work":
        """From the feature cache on disk to a batch."""
        from PIL import Image

        from civic_jax.backbones.cache import FeatureCache
        from civic_jax.backbones.features import FeatureConfig
        from streetgraph.batching import stack
        from streetgraph.benchmarking.work import Work

        cache = FeatureCache(folder, FeatureConfig(), self.towers)
        keys = cache.add([Image.new("RGB", (64, 64))]) * size * _PHOTOS
        return Work(lambda: stack(map(cache.load, keys)), len(keys), "photos")

    def train_heads(self, size: int, _: Path) -> "Work":
        from PIL import Image

        from civic_jax.backbones.features import FeatureConfig, FeatureExtractor
        from civic_jax.benchmark import heads_training
        from streetgraph.benchmarking.work import training_work

        like = FeatureExtractor(FeatureConfig(), self.towers)(Image.new("RGB", (64, 64)))
        return training_work(*heads_training(size * _PHOTOS, like), "photos")

    def train_relations(self, stage: str, size: int, _: Path) -> "Work":
        from civic_jax import benchmark
        from streetgraph.benchmarking.work import training_work

        if stage == "motifnet":
            return training_work(*benchmark.motifnet_training(size * _SCENES), "scenes")
        if stage == "adversarial":
            return training_work(*benchmark.adversarial_training(size * _PAIRS), "pairs")
        return training_work(*benchmark.finetuning_training(size * _PAIRS), "pairs")

    def relate(self, size: int, _: Path) -> "Work":
        from civic_jax.benchmark import random_scenes
        from civic_jax.checkpoints import load_models
        from civic_jax.relations.predictor import RelationPredictor
        from streetgraph.benchmarking.work import Work

        predictor = RelationPredictor(load_models(self.checkpoints).relations)
        scenes = random_scenes(size * _SCENES)
        return Work(functools.partial(predictor, scenes), len(scenes), "scenes")

    def metrics(self, size: int, _: Path) -> "Work":
        """Accuracy, box and photo AP, review rates and calibration, of each issue class."""
        from civic_jax.benchmark import random_answers
        from civic_jax.evaluation import metrics
        from civic_jax.vocabulary import ISSUE_CLASSES
        from streetgraph.benchmarking.work import Work

        answers = random_answers(size * _SCENES)

        def call() -> None:
            metrics.issue_accuracy(*answers, ISSUE_CLASSES)
            metrics.review_rates(*answers)
            metrics.calibration_error(*answers)
            for name in ISSUE_CLASSES:
                metrics.box_ap50(*answers, name)
                metrics.photo_ap(*answers, name)

        return Work(call, size * _SCENES, "photos")

    def triples(self, size: int, _: Path) -> "Work":
        from civic_jax.triples.embedding import PhraseEncoder
        from civic_jax.triples.mining import mine_triples
        from streetgraph.benchmarking.work import Work

        things = ("a deep pothole", "some rubbish", "an open drain", "spray paint")
        places = ("on the road", "near the school gate", "behind the wall", "in the park")
        wordings = itertools.cycle(itertools.product(things, places))
        texts = [
            f"There has been {thing} {place} for {days + 2} days. Please send someone."
            for days, (thing, place) in zip(range(size * _PAIRS), wordings, strict=False)
        ]
        call = functools.partial(mine_triples, texts, PhraseEncoder(_ENCODER))
        return Work(call, len(texts), "complaints")

    def describe(self, size: int, folder: Path) -> "Work":
        """From files to JSON."""
        from civic_jax import Describer
        from civic_jax.benchmark import tower_flops
        from civic_jax.checkpoints import load_models
        from civic_jax.evaluation.speed import noise_photos
        from streetgraph.benchmarking.work import Work

        count = size * _PHOTOS
        files = list(itertools.islice(itertools.cycle(self.photos), count))
        files = files or noise_photos(folder, count)
        describer = Describer(self.checkpoints, self.towers)

        def flops() -> float:
            return count * tower_flops(load_models(self.checkpoints).detector, self.towers)

        return Work(lambda: json.dumps(list(describer.stream(files))), count, "photos", flops)

    def scaling(self, ways: Sequence[str], seconds: float) -> list[dict[str, Any]]:
        from civic_jax.benchmark import motifnet_training
        from streetgraph.benchmarking.scaling import scaling_table

        task, _ = motifnet_training(_SCENES)
        return scaling_table(
            task, lambda size: motifnet_training(size)[1](0), _SCENES, ways, seconds
        )


def _labelled_folder(size: int, folder: Path) -> str:
    from civic_jax.evaluation.speed import noise_photos

    category = folder / "photos" / "pothole"
    category.mkdir(parents=True)
    noise_photos(category, size * _PHOTOS)
    return str(category.parent)

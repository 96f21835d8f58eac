"""The part of `civic evaluate` that scores MotifNet on labelled scene graphs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from civic_cli import models
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax.checkpoints import AnyDetector
    from civic_jax.detector.findings import Findings
    from civic_jax.relations.motifnet import MotifNetConfig
    from civic_jax.scene_graphs.graph import SceneGraph


def run(values: flags.FlagValues) -> dict[str, Any]:
    from civic_issues.loading import load_scene_graphs
    from civic_jax.checkpoints import load_models, open_detector
    from civic_jax.evaluation.scene_graphs import score_scene_graphs
    from civic_jax.relations.model import RelationModel

    weights = load_models(values.checkpoint)
    model, detector = RelationModel.from_weights(weights.relations), open_detector(weights.detector)
    graphs, findings = load(values, values.dataset, values.split, model.config, detector)
    training = load_scene_graphs(values.data_dir, values.dataset, "train")
    return score_scene_graphs(model, graphs, training, findings)


def load(
    values: flags.FlagValues,
    dataset: str | None,
    splits: Sequence[str],
    config: "MotifNetConfig",
    detector: "AnyDetector",
) -> tuple[list["SceneGraph"], list["Findings"] | None]:
    """The graphs as that MotifNet needs them, and if they have photos, the detector's findings."""
    from civic_issues.loading import has_photos, load_scene_graphs

    def graphs_with(features: Any) -> list["SceneGraph"]:
        cache = features and models.feature_cache(values, features)
        return [
            x for name in splits for x in load_scene_graphs(values.data_dir, dataset, name, cache)
        ]

    detecting = any(has_photos(values.data_dir, dataset, split) for split in splits)
    seen = graphs_with(detector.features if detecting else None)
    if not seen:
        raise UserError(f"the dataset has no {splits[0]} graphs: choose another --split")
    findings = [detector(one.look.load()) for one in seen if one.look] if detecting else None
    return graphs_with(config.regions.trunk) if config.regions else seen, findings

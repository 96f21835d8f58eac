"""Runs the stages of adaptation one after another on the shared trainer."""

import dataclasses
import hashlib
import math
from collections.abc import Sequence

import jax
from etils import epath

from civic_jax.relations.adversarial import AdversarialConfig, adversarial_task, balanced_batches
from civic_jax.relations.civic_pairs import CivicPairs
from civic_jax.relations.finetuning import FinetuningConfig, finetuning_task
from civic_jax.relations.model import RelationModel
from civic_jax.relations.proportions import ProportionsConfig, match_proportions
from streetgraph.training.batches import shuffled_batches
from streetgraph.training.loop import RunConfig, train
from streetgraph.weights import load_weights

Stage = AdversarialConfig | FinetuningConfig | ProportionsConfig


def adapt(
    model: RelationModel,
    pairs: CivicPairs,
    stages: Sequence[Stage],
    workdir: epath.PathLike,
    batch_size: int = 128,
    seed: int = 0,
) -> RelationModel:
    """The model after each stage in turn. Every stage resumes in its own folder of `workdir`."""
    for stage in stages:
        if isinstance(stage, ProportionsConfig):
            model = match_proportions(model, pairs, stage)
            continue
        if isinstance(stage, AdversarialConfig):
            folder, steps = epath.Path(workdir, "adversarial"), stage.steps
            task = adversarial_task(model, pairs, stage)
            batches = balanced_batches(pairs, batch_size, seed)
        else:
            folder = epath.Path(workdir, "finetune")
            steps = math.ceil(stage.epochs * len(pairs.seen) / batch_size)
            task = finetuning_task(model, pairs, stage)
            batches = shuffled_batches(pairs, batch_size, seed)
        inputs = _digest([model.params, pairs.codes.classes])
        settings = {**dataclasses.asdict(stage), "batch_size": batch_size, "inputs": inputs}
        # The photos have no relation labels to choose a step by, so the last one is kept.
        train(task, batches, RunConfig(folder, steps, seed, steps, settings=settings))
        params = load_weights(folder).params
        model = dataclasses.replace(model, params=params.get("motifnet", params))
    return model


def _digest(arrays: object) -> str:
    content = b"".join(array.tobytes() for array in jax.tree.leaves(arrays))
    return hashlib.sha256(content).hexdigest()[:12]

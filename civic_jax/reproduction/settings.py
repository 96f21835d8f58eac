"""The rows of Tables 3 and 9, two controls and our variants, for one experiment and seed."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from jaxtyping import Bool

from civic_jax.relations.adaptation import Stage, adapt
from civic_jax.relations.adversarial import AdversarialConfig
from civic_jax.relations.civic_pairs import CivicPairs, civic_pairs
from civic_jax.relations.extension import extend
from civic_jax.relations.finetuning import FinetuningConfig
from civic_jax.relations.labelled import SMOOTHING
from civic_jax.relations.model import RelationModel
from civic_jax.relations.object_pairs import opcls, rank_pairs
from civic_jax.relations.proportions import ProportionsConfig
from civic_jax.relations.scoring import PairScores, score_pairs
from civic_jax.reproduction.experiments import Cases, Experiment
from streetgraph.weights import BEST_WEIGHTS, save_weights

_log = logging.getLogger(__name__)
_BOOSTS = (-2.0, -1.0, 0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.0, 10.0)
_SHIFTS = (*np.arange(-4, 4, 0.25).tolist(), 4.0, 5.0, 7.0, 10.0)
_SEEN_LOSS = 0.01

# Pairs ("all", "seen" or "unseen") to measures.
Scores = dict[str, dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Adaptation:
    adversarial: AdversarialConfig
    finetuning: FinetuningConfig
    batch_size: int


class Outcome(NamedTuple):
    """Attributes:

    boosts: the test scores of every size of the constant boost, of which `boost` was chosen.
    """

    settings: dict[str, Scores]
    boost: float
    boosts: dict[float, Scores]


class Comparison:
    """Adapts two pre-trained models in every way. Each run resumes in a folder of `workdir`."""

    def __init__(
        self,
        experiment: Experiment,
        with_decoder: RelationModel,
        without_decoder: RelationModel,
        how: Adaptation,
        workdir: epath.Path,
        seed: int,
    ) -> None:
        self._experiment, self._how, self._workdir, self._seed = experiment, how, workdir, seed
        self._from_counts = extend(without_decoder, experiment.relations)
        self._full = _as_released(extend(with_decoder, experiment.relations))
        self.before = _as_released(self._from_counts)
        self.pairs = civic_pairs(self.before, experiment.unlabelled)
        self._unseen = (self.before.counts().sum(-1) > 0) & ~self.before.seen

    @functools.cached_property
    def after(self) -> RelationModel:
        """The paper's final model."""
        return self._adapt("wd_adv", self.before, self.pairs, self._how.adversarial)

    def run(self) -> Outcome:
        """Every setting's scores on the test photos."""
        how, wd, pairs, test = self._how, self.before, self.pairs, self._experiment.test
        full_pairs = civic_pairs(self._full, self._experiment.unlabelled)
        full = self._adapt("adv", self._full, full_pairs, how.adversarial)
        starred = dataclasses.replace(how.adversarial, with_context=False)
        neutral = self._neutral(wd)
        models = {
            "motifnet": self._full,
            "adv": full,
            "wd": wd,
            "wd_adv": self.after,
            "wd_fine": self._adapt("wd_fine", wd, pairs, how.finetuning),
            "wd_adv_fine": self._adapt("wd_adv_fine", self.after, pairs, how.finetuning),
            "wd_adv_starred": self._adapt("wd_adv_starred", wd, pairs, starred),
            "neutral": neutral,
            "wd_adv_neutral": self._neutral(self.after),
            "counts": self._from_counts,
            "proportions": self._adapt("proportions", neutral, pairs, ProportionsConfig()),
        }
        scores = {x: self._scores(score_pairs(one, test.scenes), test) for x, one in models.items()}
        scores["adv_decoding"] = self._scores(score_pairs(full, test.scenes, decode=True), test)
        tried, boosts = (self._boosts(neutral, x) for x in (self._experiment.validation, test))
        boost = max(tried, key=lambda size: tried[size]["all"]["recall_at_1"])
        shifted = self._shifted(models["proportions"], tried[boost])
        return Outcome({**scores, "boost": boosts[boost], "shifted": shifted}, boost, boosts)

    def _shifted(self, model: RelationModel, control: Scores) -> Scores:
        """With the boost that is best for unseen validation pairs and costs seen ones a point."""
        tried = self._boosts(model, self._experiment.validation, _SHIFTS)
        least = (control["seen"]["recall_at_1"] or 0) - _SEEN_LOSS
        allowed = [x for x in tried if (tried[x]["seen"]["recall_at_1"] or 0) >= least]
        size = max(allowed or _SHIFTS[:1], key=lambda x: tried[x]["unseen"]["recall_at_1"] or 0)
        return self._boosts(model, self._experiment.test, [size])[size]

    def _adapt(
        self, name: str, model: RelationModel, pairs: CivicPairs, stage: Stage
    ) -> RelationModel:
        folder = self._workdir / name
        _log.info("adapting %s", folder)
        adapted = adapt(model, pairs, [stage], folder, self._how.batch_size, self._seed)
        save_weights(folder / BEST_WEIGHTS, adapted.to_weights())
        return adapted

    def _neutral(self, model: RelationModel) -> RelationModel:
        """Unseen pairs of the relation set get the bias of two unknown classes."""
        return _with_bias(model, self._unseen, model.params["pair_bias"][0, 0])

    def _boosts(
        self, model: RelationModel, cases: Cases, sizes: Sequence[float] = _BOOSTS
    ) -> dict[float, Scores]:
        """Lowering the background's logit is raising every predicate's."""
        answers = score_pairs(model, cases.scenes)

        def boosted(answer: PairScores, size: float) -> PairScores:
            logits = answer.logits.copy()
            logits[..., 0] -= size * self._unseen[np.ix_(answer.classes, answer.classes)]
            return answer._replace(logits=logits)

        return {x: self._scores([boosted(one, x) for one in answers], cases) for x in sizes}

    def _scores(self, answers: Sequence[PairScores], cases: Cases) -> Scores:
        config = self.before.config
        rankings = [rank_pairs(answer, config.predicates) for answer in answers]
        groups = {
            name: {(config.classes[s], config.classes[o]) for s, o in np.argwhere(table)}
            for name, table in (("seen", self.before.seen), ("unseen", self._unseen))
        }
        return {x: opcls(cases.truth, rankings, groups.get(x)) for x in ("all", "seen", "unseen")}


def _as_released(model: RelationModel) -> RelationModel:
    """MotifNet's authors start a pair that has no labelled relation as all background."""
    never_related = ~model.seen
    never_related[0] = never_related[:, 0] = False
    background = np.eye(len(model.config.predicates))[0]
    return _with_bias(model, never_related, np.log(background + SMOOTHING))


def _with_bias(
    model: RelationModel, pairs: Bool[np.ndarray, "classes classes"], bias: np.ndarray
) -> RelationModel:
    table = np.where(pairs[..., None], bias, model.params["pair_bias"]).astype(np.float32)
    return dataclasses.replace(model, params={**model.params, "pair_bias": table})

"""Gives a pre-trained model the classes and triples of a civic relation set."""

import collections
import dataclasses
from collections.abc import Mapping

import numpy as np

from civic_jax.relations.labelled import SMOOTHING
from civic_jax.relations.model import RelationModel
from civic_jax.vocabulary import Triple

# A class that the source lacks starts as a copy of one that plays its part, or else as unknown.
_STAND_INS = {
    "sidewalk": "street",
    "house": "building",
    "wall": "building",
    "fence": "building",
    "garbage": "bag",
}
# Text has no unrelated pairs to count, so each pair is given this share of its subject's
# complaints as background. A pair that residents seldom name is then mostly background.
_BACKGROUND_SHARE = 0.05


def extend(model: RelationModel, relations: Mapping[Triple, int]) -> RelationModel:
    """Adds `relations`. The bias of each unseen pair among them starts at its log frequency."""
    known = model.config.classes
    names = {name for triple in relations for name in (triple.subject, triple.object)}
    added = sorted(names - set(known))
    stand_ins = [known.index(_STAND_INS[x]) if _STAND_INS.get(x) in known else 0 for x in added]
    source = np.array([*range(len(known)), *stand_ins])
    params = {
        **model.params,
        **{w: {"embedding": model.params[w]["embedding"][source]} for w in ("w_1", "w_2")},
        "pair_bias": np.asarray(model.params["pair_bias"])[np.ix_(source, source)],
    }
    if model.config.decoder:
        # It was never taught the added classes, so it cannot answer with them.
        decoder = model.params["decoder"]
        params["decoder"] = {
            **decoder,
            **{name: decoder[name][source] for name in ("previous", "w_o")},
            "b_o": np.pad(decoder["b_o"], (0, len(added)), constant_values=-1e4),
        }
    extended = RelationModel(
        dataclasses.replace(model.config, classes=(*known, *added)),
        params,
        np.pad(model.seen, (0, len(added))),
        dict(collections.Counter(model.relations) + collections.Counter(relations)),
    )
    counts = extended.counts()
    counts[..., 0] = _BACKGROUND_SHARE * counts.sum((1, 2))[:, None]
    for pair in {extended.indices(one)[:2] for one in relations if not extended.is_seen(one)}:
        params["pair_bias"][pair] = np.log(counts[pair] / counts[pair].sum() + SMOOTHING)
    return extended

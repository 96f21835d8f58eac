"""What a model is adapted to and tested on: hidden pairs of scene graphs, or civic photos."""

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from civic_jax.annotations.splits import keep_together
from civic_jax.evaluation.scene_graphs import true_scene
from civic_jax.photos.reading import jpeg_bytes, open_named_photo
from civic_jax.relations.labelled import ClassPair, triples_of
from civic_jax.relations.motifnet import MotifNetConfig
from civic_jax.relations.scene import Scene
from civic_jax.scene_graphs.graph import SceneGraph
from civic_jax.triples.files import TripleRecord
from civic_jax.triples.relation_set import MOST_FREQUENT
from civic_jax.vocabulary import Triple
from streetgraph.errors import UserError

# As in the paper, where 50 of the 130 triples are unseen.
_HIDDEN_SHARE = 50 / 130


class Cases(NamedTuple):
    """Photos, and for each the triples that are true of it."""

    scenes: Sequence[Scene]
    truth: Sequence[Collection[Triple]]


class Experiment(NamedTuple):
    """Attributes:

    relations: the relation set with its counts, which stands for what complaints say.
    unlabelled: the scenes to adapt on.
    validation: chooses the sizes of constant boosts, and nothing else.
    hidden: the class pairs to withhold from pre-training.
    """

    relations: Mapping[Triple, int]
    unlabelled: Sequence[Scene]
    validation: Cases
    test: Cases
    hidden: Collection[ClassPair] = ()


def hidden_pairs(
    config: MotifNetConfig, splits: Mapping[str, Sequence[SceneGraph]], seed: int
) -> Experiment:
    """Hides both directions of some of the commonest triples' class pairs, drawn by `seed`.

    Half of the training images give the relation set, as text without boxes would. The other half
    are the unlabelled photos, so the two are unpaired.
    """
    told, shown = splits["train"][::2], splits["train"][1::2]
    counts = collections.Counter(
        triple
        for graph in told
        for triple in triples_of(config, graph)
        if {triple.subject, triple.object} <= set(config.classes)
        and triple.predicate in config.predicates
    )
    relations = dict(counts.most_common(MOST_FREQUENT))
    pairs = sorted({tuple(sorted((one.subject, one.object))) for one in relations})
    if len(pairs) < 2 or not (splits["validation"] and splits["test"]):
        raise UserError("too few scene graphs or pairs of classes to hide some: give more graphs")
    drawn = np.random.default_rng(seed).permutation(len(pairs))[: round(_HIDDEN_SHARE * len(pairs))]
    hidden = {(pairs[index][way], pairs[index][1 - way]) for index in drawn for way in (0, 1)}
    validation, test = (
        Cases(list(map(true_scene, graphs)), [set(triples_of(config, one)) for one in graphs])
        for graphs in (splits["validation"], splits["test"])
    )
    return Experiment(relations, list(map(true_scene, shown)), validation, test, hidden)


def split_complaints(records: Sequence[TripleRecord]) -> dict[str, list[TripleRecord]]:
    """Section 6.1.1: a tenth of those with a photo are for testing, apart from their look-alikes.

    Another tenth are marked "validation". They are adapted on too, without their triples.
    """
    photos = [
        jpeg_bytes(open_named_photo(one.photo).image) if one.photo else b"" for one in records
    ]
    shown = np.random.default_rng(0).permutation(np.flatnonzero(list(map(bool, photos))))
    tenth = round(len(shown) / 10)
    wanted = dict.fromkeys(shown[:tenth], "test") | dict.fromkeys(
        shown[tenth : 2 * tenth], "validation"
    )
    splits = keep_together([wanted.get(index, "train") for index in range(len(records))], photos)
    return {
        name: [one for one, split in zip(records, splits, strict=True) if split == name]
        for name in ("train", "validation", "test")
    }

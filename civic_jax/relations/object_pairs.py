"""OPCls (section 6.2): recall of the class pairs that describe a photo."""

import collections
from collections.abc import Collection, Sequence

import numpy as np

from civic_jax.evaluation.metrics import share
from civic_jax.relations.labelled import ClassPair
from civic_jax.relations.scoring import PairScores
from civic_jax.vocabulary import Triple

DEPTHS = (1, 5, 10, 20)

# Class pairs, best first, each with its predicate.
Ranking = dict[ClassPair, str]


def rank_pairs(answer: PairScores, predicates: Sequence[str]) -> Ranking:
    """By subject × object score × the chance of any relation. A class pair's best boxes count."""
    chances, ranking = answer.chances(), Ranking()
    related, best = chances.sum(-1), chances.argmax(-1).tolist()
    for place in np.argsort(-related, axis=None, kind="stable").tolist():
        head, tail = divmod(place, len(related))
        if head != tail:
            pair = answer.labels[head], answer.labels[tail]
            ranking.setdefault(pair, predicates[1 + best[head][tail]])
    return ranking


def opcls(
    truth: Sequence[Collection[Triple]],
    rankings: Sequence[Ranking],
    among: Collection[ClassPair] | None = None,
) -> dict[str, float | None]:
    """Recall of the true pairs in `among`, as a mean over the photos that have one.

    All pairs compete in the ranking whatever `among` is. Predicate accuracy is over the true pairs
    whose two classes were detected.
    """
    found, right = collections.defaultdict(list), []
    for triples, ranking in zip(truth, rankings, strict=True):
        pairs = {(one.subject, one.object) for one in triples}
        if pairs := {pair for pair in pairs if among is None or pair in among}:
            for depth in DEPTHS:
                found[depth].append(len(pairs.intersection(list(ranking)[:depth])) / len(pairs))
            right += [Triple(s, ranking[s, o], o) in triples for s, o in pairs & ranking.keys()]
    recalls = {f"recall_at_{depth}": share(found[depth]) for depth in DEPTHS}
    return {"photos": len(found[1]), **recalls, "predicate_accuracy": share(right)}

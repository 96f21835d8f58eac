"""Scores the miner against captions whose triples people wrote (FACTUAL, Li et al. 2023)."""

import os
import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from civic_jax.tables import read_table
from civic_jax.triples.parsing import Mention, Noun
from civic_jax.vocabulary import PREDICATES, Triple, canonical_predicate
from streetgraph.errors import UserError

_COLUMNS = {"caption", "scene graph"}


class Caption(NamedTuple):
    """A text with its true positional relations. Nouns stand as written, not as lemmas."""

    text: str
    mentions: list[Mention]


def read_captions(path: str | os.PathLike[str]) -> list[Caption]:
    """Reads graphs written as "( bike , rest against , box ) , ( box , is , red )"."""
    table = read_table(path, _COLUMNS.issubset)
    if not _COLUMNS.issubset(table.columns):
        raise UserError(f"{path} has no true triples: give the columns caption and scene_graph")
    return [
        Caption(text, _positional_mentions(graph))
        for text, graph in zip(table["caption"], table["scene graph"], strict=True)
    ]


def precision_and_recall(
    mined: Sequence[Set[Triple]], truth: Sequence[Set[Triple]]
) -> dict[str, float]:
    """Over all the texts' triples together. A hit needs all three parts."""
    hits = sum(len(ours & true) for ours, true in zip(mined, truth, strict=True))
    true_count = sum(map(len, truth))
    return {
        "precision": hits / max(sum(map(len, mined)), 1),
        "recall": hits / max(true_count, 1),
        "true_triples": true_count,
    }


def _positional_mentions(graph: str) -> list[Mention]:
    facts = [[part.split() for part in fact.split(",")] for fact in re.findall(r"\((.*?)\)", graph)]
    mentions = []
    for subject, wording, object_ in (fact for fact in facts if len(fact) == 3 and all(fact)):
        # "sit on top of" is positional by its preposition.
        readings = (canonical_predicate(" ".join(wording[skip:])) for skip in (0, 1))
        if predicate := next((one for one in readings if one in PREDICATES), None):
            mentions.append(Mention(_noun(subject), predicate, _noun(object_)))
    return mentions


def _noun(words: list[str]) -> Noun:
    # A suffix such as ":1" tells two objects of one name apart.
    return Noun(words[-1].partition(":")[0].lower(), tuple(words[:-1]))

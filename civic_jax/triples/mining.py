"""Section 4 of the paper from end to end: text to triples of classes."""

from collections.abc import Sequence

import tqdm

from civic_jax.triples import captions
from civic_jax.triples.matching import Encoder, match_classes
from civic_jax.triples.parsing import Mention, find_mentions, parse
from civic_jax.vocabulary import Triple


def mine_triples(
    texts: Sequence[str], encoder: Encoder, extra_classes: Sequence[str] = ()
) -> list[tuple[Triple, ...]]:
    """The positional triples of each text."""
    docs = tqdm.tqdm(parse(texts), total=len(texts), unit="text", disable=None)
    return _as_classes([find_mentions(doc) for doc in docs], encoder, extra_classes)


def score_mining(
    truth: Sequence[captions.Caption], encoder: Encoder
) -> dict[str, dict[str, float]]:
    """Precision and recall over all head nouns, and over the triples whose nouns have a class.

    The true nouns get their classes the same way as the mined ones, so the second score judges the
    parse on street scenes and not the class mapping.
    """
    mined, true = [], []
    for doc, caption in zip(parse(one.text for one in truth), truth, strict=True):
        lemmas = {token.lower_: token.lemma_.lower() for token in doc}
        mined.append(find_mentions(doc))
        true.append(
            [
                Mention(
                    s._replace(head=lemmas.get(s.head, s.head)),
                    predicate,
                    o._replace(head=lemmas.get(o.head, o.head)),
                )
                for s, predicate, o in caption.mentions
            ]
        )
    nouns = [{Triple(s.head, p, o.head) for s, p, o in mentions} for mentions in mined + true]
    classes = [set(triples) for triples in _as_classes(mined + true, encoder)]
    return {
        name: captions.precision_and_recall(triples[: len(truth)], triples[len(truth) :])
        for name, triples in (("all_nouns", nouns), ("civic_classes", classes))
    }


def _as_classes(
    texts: Sequence[Sequence[Mention]], encoder: Encoder, extra_classes: Sequence[str] = ()
) -> list[tuple[Triple, ...]]:
    nouns = {noun for mentions in texts for s, _, o in mentions for noun in (s, o)}
    label = match_classes(nouns, encoder, extra_classes)
    return [
        tuple(
            dict.fromkeys(
                Triple(label[s], predicate, label[o])
                for s, predicate, o in mentions
                if s in label and o in label and label[s] != label[o]
            )
        )
        for mentions in texts
    ]

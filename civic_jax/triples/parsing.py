"""Positional relations between nouns, read off a spaCy dependency parse."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from civic_jax.vocabulary import PREDICATES, canonical_predicate
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

    _Found = tuple[list[Token], str, list[Token]]

PIPELINE = "en_core_web_sm"
_LONGEST_WORDING = 5
_ARTICLES = {"a", "an", "the"}
_BACK_REFERENCES = {"it", "them", "top"}
_NEGATIONS = {"no", "not", "never", "none", "neither", "without"}
# In "a pile of trash" and "the edge of the road", the second noun is the thing meant.
_PARTITIVES = re.compile(
    "amount|bag|bit|bottom|bunch|cluster|corner|couple|edge|end|group|heap|kind|load|lot|middle|"
    "mound|number|pair|part|patch|piece|pile|plenty|row|section|series|set|side|stack|stretch|ton"
)
# "A street littered with trash" says that the trash is on the street.
_INVERTED = {"cover": "covering", "litter": "on", "strew": "on", "riddle": "in", "full": "in"}


class Noun(NamedTuple):
    """A noun's lemma, and the words that qualify it: ("cover", ("open", "manhole"))."""

    head: str
    modifiers: tuple[str, ...] = ()


class Mention(NamedTuple):
    """A positional relation in the text's own nouns."""

    subject: Noun
    predicate: str
    object: Noun


def parse(texts: Iterable[str]) -> Iterator[Doc]:
    """The dependency parse of each text."""
    import spacy

    if not spacy.util.is_package(PIPELINE):
        raise UserError(f"spaCy has no English pipeline: python -m spacy download {PIPELINE}")
    # spaCy makes tokens of odd spaces, and its tagger takes words in capitals for names.
    readable = (" ".join((text.capitalize() if text.isupper() else text).split()) for text in texts)
    return spacy.load(PIPELINE, exclude=["ner"]).pipe(readable, batch_size=256)


def find_mentions(doc: Doc) -> list[Mention]:
    """Every positional relation that the text asserts, once each."""
    mentions = [
        Mention(_noun(subject), predicate, _noun(object_))
        for subjects, predicate, objects in (*_by_preposition(doc), *_by_verb(doc))
        for subject in _things(subjects)
        for object_ in _things(objects)
        if subject != object_
    ]
    return list(dict.fromkeys(mentions))


def _by_preposition(doc: Doc) -> Iterator[_Found]:
    start = 0
    while start < len(doc):
        end, predicate = _longest_wording(doc, start)
        objects = _children(doc[end - 1], "pobj")
        if predicate and objects and doc[start].dep_ != "agent" and not _is_denied(doc[start]):
            governor = next((up for up in doc[end - 1].ancestors if not start <= up.i < end), None)
            if governor is not None and not _is_inverted(governor, doc[start]):
                if objects[0].lower_ in _BACK_REFERENCES:
                    yield _referring_back(doc[start], predicate)
                else:
                    yield _located(governor), predicate, objects
        start = end


def _referring_back(preposition: Token, predicate: str) -> _Found:
    """Reads "a wall with graffiti on it" and "the wall has graffiti on it"."""
    thing = next(
        (
            one
            for one in reversed(list(preposition.sent))
            if one.i < preposition.i and _is_noun(one)
        ),
        None,
    )
    if thing is None or _is_denied_by_verb(thing):
        return [], predicate, []
    if thing.head.lower_ == "with":
        return [thing], predicate, _located(thing.head.head)
    return [thing], predicate, _subjects(thing.head) if thing.head.lemma_ == "have" else []


def _longest_wording(doc: Doc, start: int) -> tuple[int, str | None]:
    """Where the preposition at `start` ends ("in the middle of"), and its predicate."""
    if doc[start].pos_ not in ("VERB", "DET"):
        for end in range(min(start + _LONGEST_WORDING, len(doc)), start, -1):
            words = [token.lower_ for token in doc[start:end]]
            predicate = canonical_predicate(" ".join(w for w in words if w not in _ARTICLES))
            if predicate in PREDICATES and words[-1] not in _ARTICLES:
                return end, predicate
    return start + 1, None


def _by_verb(doc: Doc) -> Iterator[_Found]:
    for verb in doc:
        lemma = verb.lemma_.lower()
        if lemma == "cover" and verb.pos_ == "VERB" and verb.tag_ != "VBN":
            yield _subjects(verb), "covering", _children(verb, "dobj")
        for preposition in _children(verb, "prep", "agent"):
            objects = _children(preposition, "pobj")
            predicate = canonical_predicate(f"{lemma} {preposition.lower_}")
            if _is_inverted(verb, preposition):
                yield objects, _INVERTED[lemma], _subjects(verb)
            elif predicate in ("attached to", "hanging from"):
                yield _located(verb), predicate, objects


def _is_inverted(governor: Token, preposition: Token) -> bool:
    is_state = governor.tag_ in ("VBN", "VBD", "JJ") and governor.lemma_.lower() in _INVERTED
    return is_state and preposition.lower_ in ("with", "in", "by", "of")


def _located(governor: Token) -> list[Token]:
    """What a prepositional phrase under `governor` says the place of."""
    if governor.dep_ == "pobj" and governor.head.lower_ not in ("of", "without"):
        # In "a hole in the road near a tree" both phrases place the hole.
        return _located(governor.head.head) if governor.head.head != governor.head else []
    if _is_noun(governor):
        return [] if _is_denied_by_verb(governor) else [governor]
    if _is_denied(governor):
        return []
    if objects := _children(governor, "dobj", "attr"):
        return objects
    return _subjects(governor)


def _subjects(word: Token) -> list[Token]:
    """Whom a verb, adjective or adverb speaks of, unless it is negated."""
    if _is_denied(word):
        return []
    if word.dep_ in ("acl", "relcl", "amod") and _is_noun(word.head):
        return _located(word.head) if word.dep_ != "relcl" else [word.head]
    if subjects := _children(word, "attr") or _children(word, "nsubj", "nsubjpass"):
        return subjects
    if word.head == word:
        return []
    return _located(word.head) if _is_noun(word.head) else _subjects(word.head)


def _things(nouns: list[Token]) -> Iterator[Token]:
    """The nouns with their conjuncts, without pronouns and without those that are denied."""
    for first in nouns:
        if any(map(_is_denied, (first, *first.conjuncts))):
            continue
        for noun in (first, *first.conjuncts):
            wholes = [
                whole
                for of in _children(noun, "prep")
                if of.lower_ == "of" and _PARTITIVES.fullmatch(noun.lemma_.lower())
                for whole in _children(of, "pobj")
            ]
            if wholes:
                yield from _things(wholes)
            elif _is_noun(noun):
                yield noun


def _is_denied(word: Token) -> bool:
    """True in "no trash", "is not", "no longer", "no more trash" and "not on"."""
    qualifiers = _children(word, "neg", "det", "advmod", "amod", "preconj")
    nested = [inner for one in qualifiers for inner in _children(one, "neg", "det", "advmod")]
    before = [word.nbor(-1)] if word.i and word.pos_ == "ADP" else []
    return any(one.norm_ in _NEGATIONS for one in (*qualifiers, *nested, *before))


def _is_denied_by_verb(noun: Token) -> bool:
    """True in "there isn't a pothole", "I never saw any trash" and "no sign of trash"."""
    if noun.dep_ == "pobj":
        owner = noun.head.head
        return noun.head.lower_ == "without" or (
            noun.head.lower_ == "of" and (_is_denied(owner) or _is_denied_by_verb(owner))
        )
    if noun.dep_ == "conj":
        return _is_denied_by_verb(noun.head)
    exists = noun.head.lemma_ in ("be", "have", "see", "find", "notice")
    return noun.dep_ in ("attr", "dobj") and exists and _is_denied(noun.head)


def _children(word: Token, *roles: str) -> list[Token]:
    return [child for child in word.children if child.dep_ in roles]


def _is_noun(word: Token) -> bool:
    return word.pos_ in ("NOUN", "PROPN")


def _noun(word: Token) -> Noun:
    modifiers = tuple(one.lower_ for one in _children(word, "compound", "amod"))
    return Noun(word.lemma_.lower().strip("."), modifiers)

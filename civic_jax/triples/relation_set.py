"""The civic relation set R_CG: the triples a Civic Issue Graph may hold (section 6.1.1)."""

import collections
import logging
from collections.abc import Iterable

from civic_jax.vocabulary import CLASSES, CONTEXT_CLASSES, PREDICATES, Triple

_log = logging.getLogger(__name__)

MOST_FREQUENT = 150
# The paper's cut alone would leave a rarely reported class with no triples.
MIN_SHARE_OF_SUBJECT = 0.02

_GROUND = {"street", "sidewalk"}
_FACADES = {"building", "house", "wall"}
_UPRIGHT = _FACADES | {"fence", "tree", "pole", "sign", "car"}
_PART_OF_GROUND = {"pothole", "manhole", "crack", "water logging"}
_PAINTABLE = _GROUND | _UPRIGHT | {"box"}
_CONTAINERS = {"bag", "box", "pothole", "manhole", "water logging"}
_BESIDE = {"near", "in front of", "behind"}
_WITHIN_GROUND = {"on", "in", "along", "across", "covering"}
# Possible, but "graffiti on Main St" is nearly always an address, so these count only once.
_MOSTLY_ADDRESSES = {Triple("graffiti", "on", ground) for ground in _GROUND}

# Complaint counts, most frequent first.
RelationSet = dict[Triple, int]


def is_possible(triple: Triple) -> bool:
    """Whether a street photo can show it. Addresses mislead: "pothole on Main St at my house"."""
    subject, predicate, object_ = triple
    if predicate not in PREDICATES or subject == object_:
        return False
    if subject not in CLASSES or object_ not in CLASSES:
        return True  # A user knows their own class.
    if predicate in ("at", "between"):
        return False  # One gives an address and the other needs two objects.
    if subject == "graffiti":
        return predicate == "near" or (predicate in ("on", "covering") and object_ in _PAINTABLE)
    if subject in _GROUND:
        return predicate in _BESIDE or predicate == "along"
    if object_ in _GROUND:
        return predicate == "near" or predicate in _WITHIN_GROUND
    if subject in _PART_OF_GROUND:
        return predicate in _BESIDE or (predicate, object_) in {("under", "car"), ("under", "tree")}
    if predicate == "in":
        return subject in ("garbage", "bottle", "animal") and object_ in _CONTAINERS
    if predicate in ("on", "attached to", "hanging from"):
        return subject in ("sign", "letter") and object_ in _PAINTABLE
    return predicate in _BESIDE or predicate in ("against", "along", "under")


def build_relation_set(triples: Iterable[Triple]) -> RelationSet:
    """The frequent and possible triples among those mined, and the ones they imply."""
    mined = collections.Counter(triples)
    counts = [(triple, count) for triple, count in mined.most_common() if is_possible(triple)]
    if impossible := [triple for triple, _ in mined.most_common() if not is_possible(triple)]:
        _log.warning(
            "left out %d impossible or non-positional triples, such as %r",
            len(impossible),
            " ".join(impossible[0]),
        )
    of_subject: collections.Counter[str] = collections.Counter()
    for triple, count in counts:
        of_subject[triple.subject] += count
    kept = {
        triple: 1 if triple in _MOSTLY_ADDRESSES else count
        for rank, (triple, count) in enumerate(counts)
        if rank < MOST_FREQUENT or count >= MIN_SHARE_OF_SUBJECT * of_subject[triple.subject]
    }
    return kept | {triple: 1 for triple in _implied(kept) if triple not in kept}


def _implied(relations: RelationSet) -> list[Triple]:
    """An issue on one kind of ground or surface can be on the others, and beside what stands."""
    implied = []
    for subject, predicate, object_ in relations:
        if subject in CONTEXT_CLASSES or predicate not in ("on", "in"):
            continue
        if object_ in _GROUND:
            implied += [Triple(subject, "on", ground) for ground in _GROUND]
            implied += [Triple(subject, place, thing) for place in _BESIDE for thing in _UPRIGHT]
        elif object_ in _FACADES:
            implied += [Triple(subject, predicate, facade) for facade in _FACADES]
    return sorted(filter(is_possible, set(implied)))

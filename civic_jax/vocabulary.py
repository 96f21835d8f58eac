"""The classes and predicates of a Civic Issue Graph (section 5 and Tables 5 and 6 of the paper)."""

import unicodedata
from typing import NamedTuple

# O1: the paper's five, and graffiti.
ISSUE_CLASSES = ("pothole", "garbage", "manhole", "crack", "graffiti", "water logging")

# O2: the paper's fourteen, and wall.
CONTEXT_CLASSES = (
    "street",
    "sidewalk",
    "building",
    "house",
    "wall",
    "fence",
    "tree",
    "pole",
    "sign",
    "car",
    "animal",
    "bag",
    "bottle",
    "box",
    "letter",
)

CLASSES = ISSUE_CLASSES + CONTEXT_CLASSES

# Table 5 with water logging, and Table 6.
PAPER_CLASSES = tuple(name for name in CLASSES if name not in ("graffiti", "wall"))
PAPER_PREDICATES = (
    *("above", "across", "against", "along", "at", "attached to", "behind", "between", "carrying"),
    *("covered in", "covering", "flying in", "from", "growing on", "hanging from", "has", "in"),
    *("in front of", "laying on", "lying on", "mounted on", "near", "on", "on back of", "over"),
    *("painted on", "parked on", "part of", "sitting on", "standing on", "under", "with"),
)

# P: the positional predicates of Table 6, each with the other ways to say it, joined by commas.
_WORDINGS = {
    "on": "onto, upon, atop, on top of, on the top of, all over, sit on, stand on, park on, "
    "lying on, rest on, sleep on, drive on, skate on, laying on, sitting on, standing on, "
    "parked on, painted on, growing on, on side of, on edge of",
    "in": "inside, into, within, inside of, in middle of, in center of, throughout",
    "near": "next to, beside, by, close to, adjacent to, around, outside, outside of, "
    "on the left of, on the right of, on left of, on right of, sit next to, stand next to, "
    "park next, sleep next to, walk next to, walk beside",
    "along": "alongside, along side of",
    "against": "lean on, up against",
    "at": "at base of, at end of, at corner of, at bottom of",
    "in front of": "in the front of, infront of, infront",
    "behind": "in back of, stand behind, sit behind, park behind",
    "under": "below, beneath, underneath, stand under, sit under",
    "above": "",
    "over": "",
    "across": "across from, opposite",
    "between": "in between",
    "covering": "cover",
    "attached to": "attach to, mounted on",
    "hanging from": "hang from",
}

PREDICATES = tuple(_WORDINGS)

_PREDICATE_OF_WORDING = {
    wording: predicate
    for predicate, wordings in _WORDINGS.items()
    for wording in filter(None, wordings.split(", "))
}

# Scene graph sets have several names for some of our classes.
_CLASS_OF_NAME = {"road": "street", "trees": "tree", "post": "pole", "trash": "garbage"}


class Triple(NamedTuple):
    """A relation between two classes, such as (garbage, on, street)."""

    subject: str
    predicate: str
    object: str


def plain_name(name: str) -> str:
    """Lower case with single spaces: "Next_To " gives "next to"."""
    return " ".join(unicodedata.normalize("NFKC", name).lower().replace("_", " ").split())


def canonical_predicate(wording: str) -> str:
    """The member of `PREDICATES` that a wording stands for, or else the wording itself."""
    wording = plain_name(wording)
    return _PREDICATE_OF_WORDING.get(wording, wording)


def canonical_class(name: str) -> str:
    """The member of `CLASSES` that a scene graph's name stands for, or else the name itself."""
    name = plain_name(name)
    return _CLASS_OF_NAME.get(name, name)


def canonical_triple(subject: str, predicate: str, object_: str) -> Triple:
    """A triple as a user may write it, in our names."""
    return Triple(
        canonical_class(subject), canonical_predicate(predicate), canonical_class(object_)
    )

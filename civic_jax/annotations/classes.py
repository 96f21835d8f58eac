"""Maps the class names of a source to ours."""

from collections.abc import Iterable, Mapping

from civic_jax.vocabulary import CLASSES, canonical_class
from streetgraph.errors import UserError

# Worth learning, so that it is not taken for an open one, but no complaint.
CLOSED_MANHOLE = "closed manhole"

_DROPPED = ("none", "clean", "no issue", "background", "garbage bin", "lane", "blurline", "human")
_USUAL = {
    **{f"{name}s": name for name in CLASSES},
    **dict.fromkeys(_DROPPED, ""),
    **dict.fromkeys(("overflow", "litter", "rubbish"), "garbage"),
    **dict.fromkeys(("manhole open", "open manhole"), "manhole"),
    **dict.fromkeys(("waterlogging", "flood", "flooding"), "water logging"),
    "manhole closed": CLOSED_MANHOLE,
    "water filled pothole": "pothole",
}


def class_name(written: str) -> str:
    """A class's name in the one spelling that we keep."""
    return canonical_class(written.replace("-", " "))


def parse_class_map(pairs: Iterable[str]) -> dict[str, str]:
    """From "theirs=ours" strings. An empty "ours" drops the class."""
    mapping = {}
    for pair in pairs:
        theirs, equals, ours = pair.partition("=")
        if not equals or not theirs.strip():
            raise UserError(f"--class_map has {pair!r}: write THEIRS=OURS, or THEIRS= to drop it")
        mapping[class_name(theirs)] = class_name(ours)
    return mapping


def map_class(written: str, class_map: Mapping[str, str]) -> str:
    """Our name for a class, which is its own if we have none, or "" if it is dropped."""
    name = class_name(written)
    return class_map.get(name, _USUAL.get(name, name))

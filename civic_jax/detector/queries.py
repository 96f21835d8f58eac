"""The classes that OWL-ViT finds from text alone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

WATER_LOGGING = "water logging"
# The heads saw no indoor photo, and would take a cup of coffee for an open manhole.
HOUSEHOLD = "household thing"
_HOUSEHOLD_THINGS = (
    *("cup", "mug", "bowl", "plate", "food", "sink", "toilet", "laptop", "screen", "book"),
    *("sheet of paper", "picture frame", "face", "cat", "dog", "rug", "clock", "lamp", "flower"),
    *("kitchen", "living room", "bedroom", "office"),
)
# An issue nearly always lies on one of these, but they score low when they fill a close-up.
SURFACES = ("street", "sidewalk", "wall", "building")


class Query(NamedTuple):
    """The words for a class, and the OWL-ViT logit that is given a score of one half."""

    words: tuple[str, ...]
    even_logit: float


QUERIES = {
    "street": Query(("road", "asphalt road", "dirt road"), -5.0),
    "sidewalk": Query(("sidewalk", "brick sidewalk", "tiled pavement"), -4.6),
    "building": Query(("building", "building facade"), -3.4),
    "house": Query(("house",), -2.2),
    "wall": Query(("wall", "painted wall", "concrete wall"), -4.4),
    "fence": Query(("fence", "railing"), -2.5),
    "tree": Query(("tree",), -2.5),
    "pole": Query(("pole", "lamp post"), -2.5),
    "sign": Query(("traffic sign", "sign"), -2.3),
    "car": Query(("car", "truck"), -2.0),
    "animal": Query(("dog", "cow", "cat"), -1.8),
    "bag": Query(("plastic bag", "bag"), -1.8),
    "bottle": Query(("bottle",), -1.8),
    "box": Query(("cardboard box", "metal box"), -2.6),
    "letter": Query(("letter", "envelope"), -1.5),
    WATER_LOGGING: Query(("flooded street", "flood water"), -1.8),
    HOUSEHOLD: Query(_HOUSEHOLD_THINGS, -1.5),
}
SLOPE = 2.0


def embed_queries(
    model: str, words: Mapping[str, Sequence[str]]
) -> dict[str, Float[np.ndarray, "words embedding"]]:
    """Each class's text embeddings."""
    from civic_jax.backbones.text import embed_texts

    texts = [f"a photo of a {word}" for listed in words.values() for word in listed]
    ends = np.cumsum([len(listed) for listed in words.values()])
    return dict(zip(words, np.split(embed_texts(model, texts), ends[:-1]), strict=True))

"""Photos labelled with the triples that describe their issue acceptably."""

import collections
import os
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from civic_jax.tables import read_table
from civic_jax.vocabulary import Triple, canonical_triple
from streetgraph.errors import UserError

_COLUMNS = ["photo", *Triple._fields, "left", "top", "right", "bottom"]


class AcceptableRelation(NamedTuple):
    """A triple, and its context's box as fractions of the photo."""

    triple: Triple
    context_box: Float[np.ndarray, " 4"]


def read_relation_labels(path: str | os.PathLike[str]) -> dict[str, list[AcceptableRelation]]:
    """Each photo's rows. Issue boxes are not in the table: they come from the photo's dataset."""
    table = read_table(path, set(_COLUMNS).issubset)
    if table.empty or not set(_COLUMNS).issubset(table.columns):
        raise UserError(f"{path} holds no relation labels: give rows of {', '.join(_COLUMNS)}")
    labels = collections.defaultdict(list)
    for line, photo, subject, predicate, object_, *cells in table[_COLUMNS].itertuples():
        problem = f"{path} line {line}: give a photo, a triple and a box in fractions such as 0.25"
        try:
            box = np.array([cell.replace(",", ".") for cell in cells], float)
        except ValueError as error:
            raise UserError(problem) from error
        is_box = 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1
        if not (is_box and photo and subject and predicate and object_):
            raise UserError(problem)
        labels[photo].append(AcceptableRelation(canonical_triple(subject, predicate, object_), box))
    return dict(labels)

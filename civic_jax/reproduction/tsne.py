"""Figure 5: seen and unseen pairs' representations, before and after adversarial adaptation."""

import io
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.neighbors import kneighbors_graph

from civic_jax.relations.civic_pairs import CivicPairs
from civic_jax.relations.model import RelationModel
from civic_jax.relations.motifnet import MotifNet

_MOST_OF_EACH = 400
_NEIGHBOURS = 10


def draw_tsne(models: Mapping[str, RelationModel], pairs: CivicPairs) -> bytes:
    """A PNG file with a panel of g_ij for each model, on as many seen as unseen pairs.

    A title gives the share of a pair's nearest neighbours in g_ij that are of its own kind, which
    is a half if the two kinds are mixed.
    """
    groups = [np.flatnonzero(pairs.seen), np.flatnonzero(~pairs.seen)]
    count, random = min(_MOST_OF_EACH, *map(len, groups)), np.random.default_rng(0)
    rows = np.concatenate([random.choice(group, count, replace=False) for group in groups])
    codes, seen = jax.tree.map(lambda array: array[rows], (pairs.codes, pairs.seen))
    figure = Figure(figsize=(4.5 * len(models), 4.2), layout="constrained")
    for axes, (title, model) in zip(figure.subplots(1, len(models)), models.items(), strict=True):
        both: Any = model.network.apply({"params": model.params}, codes, method=MotifNet.represent)
        g = np.asarray(both[0])
        points = TSNE(perplexity=min(30, count), init="random", random_state=0).fit_transform(g)
        pair, neighbour = kneighbors_graph(g, min(_NEIGHBOURS, len(g) - 1)).nonzero()
        axes.scatter(*points[seen].T, s=6, label="seen")
        axes.scatter(*points[~seen].T, s=6, marker="x", linewidths=0.7, label="unseen")
        alike = np.mean(seen[pair] == seen[neighbour])
        axes.set(title=f"{title}: {alike:.0%} of neighbours alike", xticks=[], yticks=[])
    figure.axes[0].legend(markerscale=2)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=90)
    return content.getvalue()

"""Draws every figure that some trained models and a dataset allow."""

import io
import json
import logging
from collections.abc import Iterator, Mapping, Sequence

import jax
from etils import epath
from matplotlib.figure import Figure

from ggt_jax.graphs import TileGraphs
from ggt_jax.metrics.tile_scores import score_tiles
from ggt_jax.models.paper.ggt import Ggt
from ggt_jax.reproduction.figures import attention, patch, reconstructions, transport
from ggt_jax.reproduction.figures.drawing import images_of
from ggt_jax.reproduction.scores import BOTH_STREETMOVERS, Read, Trained, load_trained
from ggt_jax.tiles.tile_set import TileSet
from streetgraph.atomic import write_atomically

_EXAMPLES = 10
_FEW_EXAMPLES = 4
_ATTENTION_TILES = 256
_log = logging.getLogger(__name__)


def draw_figures(
    checkpoints: Sequence[str],
    baselines: Mapping[str, Read],
    tiles: TileSet,
    split: str,
    max_tiles: int,
    folder: epath.PathLike,
) -> Iterator[epath.Path]:
    """Writes each figure and yields its path. Those about one model show the first checkpoint."""
    models = [load_trained(checkpoint) for checkpoint in checkpoints]
    names = [one.name for one in models]
    labels = names if len(set(names)) == len(names) else _folder_names(checkpoints)
    readers = {label: one.reader() for label, one in zip(labels, models, strict=True)}
    first = readers[labels[0]]
    readers |= baselines
    every_tile = tiles.split(split)
    truth = every_tile.sample(max_tiles)

    def write(name: str, content: bytes) -> epath.Path:
        write_atomically(epath.Path(folder, name), content)
        return epath.Path(folder, name)

    figures = {
        "comparison": reconstructions.comparison(readers, truth.take(slice(_EXAMPLES))),
        "noise": reconstructions.noise_examples(first, truth.take(slice(_FEW_EXAMPLES))),
        **_streetmover_figures(first, truth),
        **_attention_figures(models[0], truth.take(slice(_ATTENTION_TILES))),
    }
    if tiles.spec.unit == "degree" and split in tiles.centres:
        centres = tiles.centres[split]()
        figures["patch"] = patch.stitched_patch(first, every_tile, centres, tiles.spec)
    else:
        _log.warning("no patch figure: it needs tiles cut in degrees, with their centres")
    curves = reconstructions.noise_scores(readers, truth)
    figures["noise_curve"] = reconstructions.noise_curve(curves)
    for name, figure in figures.items():
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        yield write(f"{name}.png", picture.getvalue())
    yield write("noise_curve.json", json.dumps(curves, indent=1).encode())


def _folder_names(checkpoints: Sequence[str]) -> list[str]:
    """The last part of each path, or the whole paths where that does not tell them apart."""
    names = [epath.Path(checkpoint).name for checkpoint in checkpoints]
    return names if len(set(names)) == len(names) else list(checkpoints)


def _streetmover_figures(read: Read, truth: TileGraphs) -> dict[str, Figure]:
    proposal = read(images_of(truth))
    scores = score_tiles(truth, proposal, BOTH_STREETMOVERS)
    return {
        "transport": transport.transport_plans(truth, proposal, scores["streetmover"]),
        "histogram": transport.histogram(scores["streetmover"], scores["streetmover_paper"]),
    }


def _attention_figures(trained: Trained, truth: TileGraphs) -> dict[str, Figure]:
    if not isinstance(trained.model, Ggt):
        _log.warning("no attention figures: they need a ggt as the first --checkpoint")
        return {}
    seen = jax.device_get(attention.read_attention(trained.model, trained.variables, truth))
    return {
        "self_attention": attention.self_attention(seen, _FEW_EXAMPLES),
        "context_attention": attention.context_attention(seen, _FEW_EXAMPLES),
    }

"""Greedy decoding against beam search and sampling, for one trained model."""

from ggt_jax.graphs import TileGraphs
from ggt_jax.metrics.tile_scores import evaluate
from ggt_jax.models.catalogue import TileReader
from ggt_jax.models.paper.search import BeamSearch, Sampling, Search
from ggt_jax.models.paper.sequential import SequenceModel
from ggt_jax.reproduction.scores import BOTH_STREETMOVERS, TILES_PER_BATCH, Trained
from streetgraph.errors import UserError


def compare_strategies(
    trained: Trained, truth: TileGraphs, width: int, temperature: float, jitter: float, seed: int
) -> dict[str, dict[str, float]]:
    """Each strategy's scores. Those "by fit" keep the candidate that best redraws the input."""
    model = trained.model
    if not isinstance(model, SequenceModel):
        raise UserError(f"{trained.name} writes no rows to search: give a GGT or RNN checkpoint")
    searches = {
        "beam": BeamSearch(model.config, model, width),
        "beam_by_fit": BeamSearch(model.config, model, width, by_fit=True),
        "one_sample": Sampling(model.config, model, 1, False, temperature, jitter, seed),
        "samples_by_fit": Sampling(model.config, model, width, True, temperature, jitter, seed),
    }
    variables = Search.wrap(trained.variables)
    readers = {"greedy": trained.reader()} | {
        name: TileReader(search, variables, TILES_PER_BATCH) for name, search in searches.items()
    }
    return {name: evaluate(read, truth, BOTH_STREETMOVERS) for name, read in readers.items()}

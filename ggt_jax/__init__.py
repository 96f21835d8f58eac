"""Road networks from masks: the Generative Graph Transformer and its successors."""

from typing import TYPE_CHECKING

from streetgraph.lazy import lazy_attributes

if TYPE_CHECKING:
    from ggt_jax.extraction.network import RoadNetwork
    from ggt_jax.extraction.pipeline import extract
    from ggt_jax.extraction.writing import write_network
    from ggt_jax.graphs import TileGraphs
    from ggt_jax.metrics.network_scores import score
    from ggt_jax.metrics.streetmover import streetmover

__all__ = ["RoadNetwork", "TileGraphs", "extract", "score", "streetmover", "write_network"]
__getattr__ = lazy_attributes(
    __name__,
    {
        "RoadNetwork": "extraction.network",
        "TileGraphs": "graphs",
        "extract": "extraction.pipeline",
        "score": "metrics.network_scores",
        "streetmover": "metrics.streetmover",
        "write_network": "extraction.writing",
    },
)

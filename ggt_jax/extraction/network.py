"""An extracted road network."""

import dataclasses
import functools
from typing import TYPE_CHECKING

import numpy as np
import pyproj
from scipy.sparse import csgraph

from ggt_jax.roads.geometry import line_ends, link_matrix

if TYPE_CHECKING:
    import geopandas as gpd
    import networkx as nx


@dataclasses.dataclass(frozen=True, eq=False)
class RoadNetwork:
    """Undirected roads from node to node. Lines that meet share an identical end coordinate.

    Attributes:
      lines: Shapely LineStrings, in `crs`, or in the input's own coordinates if that is None.
      lengths: in metres on the ground.
      confidences: in [0, 1].
    """

    lines: np.ndarray
    lengths: np.ndarray
    confidences: np.ndarray
    crs: pyproj.CRS | None

    @functools.cached_property
    def _topology(self) -> tuple[np.ndarray, np.ndarray]:
        return line_ends(self.lines)

    def to_geodataframe(self) -> "gpd.GeoDataFrame":
        """One row for each road: its nodes `u` and `v`, `length` and `confidence`."""
        import geopandas as gpd

        u, v = self._topology[1].T
        columns = {"u": u, "v": v, "length": self.lengths, "confidence": self.confidences}
        return gpd.GeoDataFrame(columns, geometry=gpd.GeoSeries(self.lines), crs=self.crs)

    def nodes_to_geodataframe(self) -> "gpd.GeoDataFrame":
        """One row for each node: its `id`, and as `degree` the number of road ends there."""
        import geopandas as gpd

        nodes, ends = self._topology
        columns = {"id": np.arange(len(nodes)), "degree": np.bincount(ends.ravel())}
        return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(*nodes.T), crs=self.crs)

    def to_networkx(self) -> "nx.MultiGraph":
        """Nodes have `x` and `y`; edges have `length`, `confidence` and `geometry`."""
        import networkx as nx

        nodes, ends = self._topology
        graph = nx.MultiGraph(crs=self.crs)
        graph.add_nodes_from((id_, {"x": x, "y": y}) for id_, (x, y) in enumerate(nodes.tolist()))
        columns = ends.tolist(), self.lengths.tolist(), self.confidences.tolist(), self.lines
        for (u, v), length, confidence, line in zip(*columns, strict=True):
            graph.add_edge(u, v, length=length, confidence=confidence, geometry=line)
        return graph

    def summary(self) -> dict[str, float]:
        """The size of the network, and how much of its length is in its largest component."""
        nodes, ends = self._topology
        count, labels = csgraph.connected_components(link_matrix(ends, len(nodes)), directed=False)
        total = float(self.lengths.sum())
        largest = float(np.bincount(labels[ends[:, 0]], self.lengths).max(initial=0))
        return {
            "kilometres": total / 1000,
            "edges": len(self.lines),
            "nodes": len(nodes),
            "components": count,
            "largest_component_share": largest / total if total else 0.0,
        }

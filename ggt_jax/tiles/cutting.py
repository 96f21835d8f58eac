"""Cuts regions into tile graphs (appendix A.1), in independent chunks."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pyproj

from ggt_jax.graphs import TileGraphs, empty_graphs
from ggt_jax.roads.geometry import (
    LON_LAT,
    group_by_cell,
    overlapped_cells,
    repeat_with_rank,
    unique_rows,
)
from ggt_jax.tiles.cleaning import JointGraph, merge_close_nodes, merge_straight_roads
from ggt_jax.tiles.regions import Region
from ggt_jax.tiles.spec import TileSpec
from ggt_jax.tiles.splits import Bands, place_bands
from streetgraph.splits import SPLITS

_CHUNK_TILES = 128
_POSITION_STEPS = 2**24


@dataclasses.dataclass(frozen=True)
class Chunk:
    """A square block of tiles and the roads that touch it.

    Attributes:
      segments: [count, 2 ends, 2], in strides: tile (i, j) spans i to i + translations.
    """

    block: np.ndarray
    segments: np.ndarray
    bands: Bands
    spec: TileSpec
    crs: pyproj.CRS


class CutTiles(NamedTuple):
    """Graphs, in no particular node order, with their tiles' centres as (lon, lat)."""

    graphs: TileGraphs
    centres: np.ndarray


def make_chunks(region: Region, spec: TileSpec) -> list[Chunk]:
    """The chunks that together hold every tile of `region` once."""
    segments = region.segments / spec.stride
    if not len(segments):
        return []
    bands = place_bands(segments, spec.translations)
    low, high = _tile_range(segments, spec)
    return [
        Chunk(block, segments[members], bands, spec, region.crs)
        for block, members in group_by_cell(
            *overlapped_cells(low // _CHUNK_TILES, high // _CHUNK_TILES)
        )
    ]


def cut_chunk(chunk: Chunk, split: str) -> CutTiles:
    """The chunk's tiles of one split that pass the size filter."""
    spec = chunk.spec
    low, high = _tile_range(chunk.segments, spec)
    first = chunk.block * _CHUNK_TILES
    segment, cells = overlapped_cells(
        np.maximum(low, first), np.minimum(high, first + _CHUNK_TILES - 1)
    )
    wanted = chunk.bands.split_of(cells) == SPLITS.index(split)
    segment, cells = segment[wanted], cells[wanted]
    local = (chunk.segments[segment] - cells[:, None]) * (2 / spec.translations) - 1
    clipped, inside = _clip_to_tile(local)
    cells = cells[inside]
    first_use, tile = unique_rows(cells)
    graph = _join_ends(tile, clipped[inside])
    graph = merge_close_nodes(graph, 2 * spec.merge_distance / spec.size)
    graph = merge_straight_roads(graph, spec.straight_degrees)
    graphs, kept = _filter_and_pack(graph, len(first_use), spec)
    centres = (cells[first_use][kept] + spec.translations / 2) * spec.stride
    to_lon_lat = pyproj.Transformer.from_crs(chunk.crs, LON_LAT, always_xy=True)
    return CutTiles(graphs, np.stack(to_lon_lat.transform(*centres.T.tolist()), axis=1))


def _tile_range(segments: np.ndarray, spec: TileSpec) -> tuple[np.ndarray, np.ndarray]:
    low = np.floor(segments.min(axis=1)).astype(np.int64) - (spec.translations - 1)
    return low, np.floor(segments.max(axis=1)).astype(np.int64)


def _clip_to_tile(segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Liang-Barsky clipping to [-1, 1]², and which segments keep any length."""
    start, step = segments[:, 0], segments[:, 1] - segments[:, 0]
    step = np.where(step == 0, 1e-300, step)
    crossings = np.stack([(-1 - start) / step, (1 - start) / step])
    enters = crossings.min(axis=0).max(axis=1).clip(0, 1)
    leaves = crossings.max(axis=0).min(axis=1).clip(0, 1)
    along = np.stack([enters, leaves], axis=1)[..., None]
    return (1 - along) * segments[:, :1] + along * segments[:, 1:], enters < leaves


def _join_ends(tile: np.ndarray, segments: np.ndarray) -> JointGraph:
    ends = np.round(segments.reshape(-1, 2) * _POSITION_STEPS).astype(np.int64)
    tile = tile.repeat(2)
    first, node = unique_rows(np.stack([tile, ends[:, 0] * 4 * _POSITION_STEPS + ends[:, 1]], 1))
    return JointGraph(tile[first], ends[first] / _POSITION_STEPS, node.reshape(-1, 2)).tidied()


def _filter_and_pack(
    graph: JointGraph, tile_count: int, spec: TileSpec
) -> tuple[TileGraphs, np.ndarray]:
    """Pads the graphs that pass the filter. Nodes of `graph` are sorted by tile."""
    nodes = np.bincount(graph.tile, minlength=tile_count)
    edges = np.bincount(graph.tile[graph.edges[:, 0]], minlength=tile_count)
    kept = (nodes >= spec.min_nodes) & (nodes <= spec.max_nodes) & (edges <= spec.max_edges)
    row = (np.cumsum(kept) - 1)[graph.tile]
    _, slot = repeat_with_rank(nodes)
    packed = empty_graphs(kept.sum(), spec.max_nodes)
    is_kept = kept[graph.tile]
    packed.node_count[:] = nodes[kept]
    packed.nodes[row[is_kept], slot[is_kept]] = graph.positions[is_kept]
    for one, other in (graph.edges.T, graph.edges.T[::-1]):
        one, other = one[is_kept[one]], other[is_kept[one]]
        packed.adjacency[row[one], slot[one], slot[other]] = True
    return packed, kept

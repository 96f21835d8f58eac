"""OSMnx's GraphML as a table of lines."""

from pathlib import Path

import geopandas as gpd
import networkx as nx
import shapely


def read_graphml(path: Path) -> gpd.GeoDataFrame:
    """One row for each edge. OSMnx gives straight edges no geometry of their own."""
    graph = nx.read_graphml(path, force_multigraph=True)
    position = {node: (float(at["x"]), float(at["y"])) for node, at in graph.nodes(data=True)}
    edges = list(graph.edges(data=True))
    lines = [
        shapely.from_wkt(edge["geometry"])
        if edge.get("geometry")
        else shapely.LineString([position[u], position[v]])
        for u, v, edge in edges
    ]
    classes = [edge.get("highway") for _, _, edge in edges]
    table = {"highway": classes} if any(classes) else {}
    return gpd.GeoDataFrame(table, geometry=lines, crs=graph.graph.get("crs") or None)

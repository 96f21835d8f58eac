import csv
import json

import geopandas as gpd
import numpy as np
import pytest
import shapely

from ggt_jax import score
from streetgraph.errors import UserError


def roads(*lines):
    return gpd.GeoSeries([shapely.LineString(line) for line in lines])


def test_apls_matches_spacenets_scorer(shared):
    folder = shared / "data/roads/apls"
    rows = list(csv.DictReader((folder / "expected_scores.csv").read_text().splitlines()))
    assert len(rows) == 9
    for row in rows:
        graphs = [
            json.loads((folder / f"graphs/{row['case']}_{side}.json").read_text())
            for side in ("truth", "proposal")
        ]
        sides = [roads(*(edge["points"] for edge in graph["edges"])) for graph in graphs]
        assert score(*sides, planar=True)["apls"] == pytest.approx(float(row["apls"]), abs=0.01)


def test_topo_matches_sat2graphs_scorer(shared):
    folder = shared / "data/roads/apls/sat2graph"

    def load(side):
        graph = json.loads((folder / f"{side}.json").read_text())
        links = [(node, other) for node, near in enumerate(graph["neighbours"]) for other in near]
        return roads(*np.array(graph["nodes_row_col"])[links])

    ours = score(load("truth"), load("proposal"), planar=True)
    expected = json.loads((folder / "expected_topo.json").read_text())
    assert ours["topo_precision"] == pytest.approx(expected["precision"], abs=0.02)
    assert ours["topo_recall"] == pytest.approx(expected["overall_recall"], abs=0.02)


def test_a_gap_costs_the_paths_across_it():
    whole, broken = roads([(0, 0), (150, 0)]), roads([(0, 0), (70, 0)], [(80, 0), (150, 0)])
    scores = score(whole, broken, planar=True)
    # Control points at 0, 50, 100 and 150 make six pairs, of which four span the gap.
    assert scores["apls_truth_onto_proposal"] == pytest.approx(2 / 6)
    assert scores["apls_proposal_onto_truth"] == pytest.approx(1)
    assert scores["topo_precision"] == 1 and scores["topo_recall"] == pytest.approx(0.48, abs=0.03)


def test_only_a_shared_vertex_makes_a_junction():
    joined = roads([(-90, 0), (0, 0), (90, 0)], [(0, -90), (0, 0), (0, 90)])
    overpass = roads([(-90, 0), (90, 0)], [(0, -90), (0, 90)])
    assert score(joined, overpass, planar=True)["apls"] < 0.75
    assert score(joined, joined.reverse()[::-1], planar=True)["apls"] == pytest.approx(1)


def test_files_in_different_crss(town, tmp_path):
    gpd.read_file(town).to_crs(4326).to_file(tmp_path / "a.geojson")
    assert list(score(town, tmp_path / "a.geojson").values()) == pytest.approx([1] * 6, abs=1e-3)


def test_nothing_found_scores_zero_and_pixels_need_planar():
    assert set(score(roads([(0, 0), (9, 9)]), roads(), planar=True).values()) == {0}
    with pytest.raises(UserError, match="--planar"):
        score(roads([(0, 0), (9, 9)]), roads())

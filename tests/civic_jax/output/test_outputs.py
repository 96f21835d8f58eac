import csv
import html.parser
import os

import geopandas
import pytest
from PIL import Image

from civic_jax.output.formats import write_graphs
from civic_jax.output.journal import resumable
from civic_jax.output.report import write_report


def graph(file, category="pothole", location=None):
    objects = [{"label": x, "score": 0.9, "box": [1, 2, 30, 40]} for x in (category, "street")]
    relations = [{"subject": 0, "predicate": "on", "object": 1, "score": 0.5}]
    sizes = {"file": str(file), "width": 60, "height": 40}
    answer = {"category": category, "description": "A.", "needs_review": False}
    return {**sizes, "objects": objects, "relations": relations, **answer, "location": location}


GRAPHS = [graph("=1+1.jpg", location={"lat": -33.5, "lon": 18.4}), {"file": "b", "error": "bad"}]


def test_csv_keeps_names_as_text_and_numbers_as_numbers(tmp_path):
    write_graphs(tmp_path / "a.CSV", GRAPHS)
    good, bad = csv.DictReader((tmp_path / "a.CSV").read_text("utf-8-sig").splitlines())
    assert (good["file"], good["lat"], good["right"]) == ("'=1+1.jpg", "-33.5", "30")
    assert (good["relations"], bad["error"]) == ("pothole on street", "bad")


def test_geojson_opens_in_gdal_at_the_right_place(tmp_path):
    write_graphs(tmp_path / "a.geojson", GRAPHS)
    point, nowhere = geopandas.read_file(tmp_path / "a.geojson").geometry
    assert (point.x, point.y, nowhere) == (18.4, -33.5, None)


def test_the_report_is_sorted_and_names_stay_text(tmp_path):
    name = tmp_path / '<script>"x.png'
    Image.new("RGB", (60, 40)).save(name)
    write_report(tmp_path / "r.html", [graph(name), graph(name, "<b>crack"), GRAPHS[1]])
    tags, texts, parser = [], [], html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "r.html").read_text())
    assert [tags.count(tag) for tag in ("script", "image", "rect", "line")] == [0, 2, 4, 2]
    assert texts.index("<b>crack") < texts.index("pothole") < texts.index("bad")


@pytest.mark.parametrize(("models", "redone"), [("same", "1345"), ("other", "012345")])
def test_an_interrupted_run_redoes_only_what_is_new(tmp_path, models, redone):
    files, journal, seen = [tmp_path / f"{i}" for i in range(6)], tmp_path / "partial", []
    for file in files:
        file.touch()

    def describe(waiting):
        for file in waiting:
            seen.append(file.name)
            yield graph(file)

    interrupted = resumable(files, describe, "same", journal)
    for _ in range(4):
        next(interrupted)
    interrupted.close()
    os.truncate(journal, journal.stat().st_size - 9)
    files[1].write_text("changed")
    seen.clear()
    assert list(resumable(files, describe, models, journal)) == list(map(graph, files))
    assert "".join(seen) == redone

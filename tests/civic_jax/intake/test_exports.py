import csv
import io
import sqlite3
import time
import zipfile

import geopandas
import numpy as np

from civic_jax.annotations.reading import read_labelled_photos
from civic_jax.triples.files import read_triples

ON_STREET = {"predicate": "on", "object": "street"}


def table(site, **filters):
    text = site.staff.get("api/export/reports.csv", params=filters).content.decode("utf-8-sig")
    return {int(row["number"]): row for row in csv.DictReader(io.StringIO(text))}


def test_residents_text_stays_text_in_any_spreadsheet(site):
    site.report(name="=cmd.jpg", note=" @SUM(1)\x00;=2+2\n-3", address="+1 Rue d'Été")
    (row,) = table(site).values()
    assert (row["file"], row["address"]) == ("'=cmd.jpg", "'+1 Rue d'Été")
    assert row["note"] == "'@SUM(1);'=2+2\n'-3"


def test_open_duplicates_share_a_group_and_points_open_in_gdal(site):
    for lat in (-33.5, -33.5002, -33.5005, -33.5):  # 22 m and 55 m from the first.
        site.report(location={"lat": lat, "lon": 18.25}, relation=ON_STREET)
    site.report(category="crack")
    site.staff.patch("api/reports/4", json={"status": "resolved"})
    rows = table(site)
    assert [rows[n]["duplicate_group"] for n in range(1, 6)] == ["1", "1", "", "", ""]
    assert [rows[n]["corrected"] for n in (1, 5)] == ["False", "True"]
    assert rows[2]["lat"] == "-33.5002"
    points = geopandas.read_file(io.BytesIO(site.staff.get("api/export/reports.geojson").content))
    points = points.set_index("number").geometry
    assert (points[3].x, points[3].y, points[5]) == (18.25, -33.5005, None)


def test_filters_combine_and_dates_are_the_citys_own(site, monkeypatch, request):
    for category in ("pothole", "pothole", "crack"):
        site.report(category=category)
    site.staff.patch("api/reports/2", json={"status": "rejected"})
    with sqlite3.connect(site.folder / "reports.sqlite") as db:
        db.execute("UPDATE reports SET created = '2020-03-02T01:00:00+00:00' WHERE number = 1")
    request.addfinalizer(lambda: (monkeypatch.undo(), time.tzset()))
    monkeypatch.setenv("TZ", "EST5")
    time.tzset()
    assert list(table(site, category="", status="", since="")) == [3, 2, 1]
    assert list(table(site, category="pothole", status="new")) == [1]
    assert list(table(site, since="2020-03-02")) == [3, 2]
    (row,) = table(site, since="2020-03-01", until="2020-03-01").values()
    assert row["created"] == "2020-03-01T20:00:00-05:00"
    assert "since" in site.staff.get("api/reports?since=yesterday").json()["error"]


def test_the_dataset_holds_what_people_said_and_not_what_the_model_got_wrong(site, photo, tmp_path):
    assert site.staff.get("api/export/reports.zip").status_code == 404
    answers = [
        {"relation": ON_STREET, "note": "private"},
        {"category": "crack", "relation": {"predicate": "in", "object": "wall"}},
        {"category": "manhole", "box": [0.125, 0.25, 0.5, 1]},
        {"category": "other", "relation": ON_STREET},
        {"category": "crack"},
        {"category": "garbage"},
    ]
    for seed, answer in enumerate(answers):
        site.report(photo(size=(1920, 1440), seed=seed), **answer)
    site.staff.patch("api/reports/5", json={"category": "pothole"})
    site.staff.patch("api/reports/6", json={"status": "rejected"})
    archive = site.staff.get("api/export/reports.zip").content
    assert b"private" not in archive and b"High Street" not in archive
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    photos = sorted(read_labelled_photos([tmp_path / "reports"]), key=lambda one: one.name)
    assert [set(one.present) for one in photos] == [
        *({"pothole"}, {"crack"}, {"manhole"}, set(), {"pothole"})
    ]
    assert [one.labels for one in photos] == [("pothole",), (), ("manhole",), (), ("pothole",)]
    np.testing.assert_allclose(photos[0].boxes, [[0.25, 0.5, 0.75, 0.75]])
    np.testing.assert_allclose(photos[2].boxes, [[0.125, 0.25, 0.5, 1]])
    triples = {one.triples for one in read_triples(tmp_path / "reports/triples.jsonl")}
    assert triples == {(("pothole", "on", "street"),), (("crack", "in", "wall"),)}

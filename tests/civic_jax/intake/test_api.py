import concurrent.futures
import io
import re
import socket
import sqlite3

import pytest
from PIL import Image

from civic_jax.intake import store


def stored(site, table="photos"):
    with sqlite3.connect(site.folder / "reports.sqlite") as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_describe_gives_the_graph_and_stores_nothing(site):
    assert site.upload(to="api/describe").json() == {
        "file": "a.jpg",
        "width": 320,
        "height": 240,
        "objects": [
            {"label": "pothole", "score": 0.9, "box": [80, 120, 240, 180]},
            {"label": "street", "score": 0.6, "box": [0, 60, 320, 240]},
        ],
        "relations": [{"subject": 0, "predicate": "on", "object": 1, "score": 0.5}],
        "category": "pothole",
        "description": "A pothole on the street.",
        "needs_review": False,
        "location": {"lat": -33.5, "lon": 18.25},
    }
    assert stored(site) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_nothing_is_kept_of_a_photo_but_its_pixels(site, photo, format):
    content = photo(format=format)
    assert b"Ada Owner" in content
    number = site.report(content)
    kept = Image.open(io.BytesIO(site.staff.get(f"api/reports/{number}/photo.jpg").content))
    assert (kept.size, dict(kept.getexif())) == ((320, 240), {})
    on_disk = b"".join(file.read_bytes() for file in site.folder.iterdir())
    assert b"High Street" in on_disk
    assert b"Ada Owner" not in on_disk and b"-33.5" not in on_disk


def test_a_repeated_submission_makes_one_report(site):
    draft = site.upload().json()["draft"]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(site.submit, [draft] * 8))
    assert [reply.json() for reply in replies] == [{"number": 1}] * 8
    changed = site.submit(draft, note="more")
    assert (changed.status_code, "report 1" in changed.json()["error"]) == (409, True)
    assert site.report() == 2


def test_a_bad_answer_is_named_and_the_draft_is_kept(site):
    draft = site.upload().json()["draft"]
    for answer, message in [
        ({"category": "dragon"}, "crack, garbage"),
        ({"address": " "}, "say where it is"),
        ({"location": {"lat": 91, "lon": 0}}, "location.lat"),
        ({"location": {"lat": "NaN", "lon": 0}}, "location.lat"),
        ({"relation": {"predicate": "on", "object": "moon"}}, "relation.object"),
        ({"box": [0.5, 0.5, 0.1, 0.9]}, "box is empty"),
        ({"note": "x" * 2001}, "2000 characters"),
        ({"notes": "misspelt"}, "notes"),
    ]:
        reply = site.submit(draft, **answer)
        assert (reply.status_code, message in reply.json()["error"]) == (422, True), reply.text
    half_an_emoji = b'{"category": "crack", "address": "\\ud83d"}'
    json = {"Content-Type": "application/json"}
    reply = site.resident.post(f"api/drafts/{draft}/submit", content=half_an_emoji, headers=json)
    assert reply.status_code == 422
    assert site.submit("unknown").status_code == 404
    assert site.submit(draft).status_code == 201


def test_uploads_past_a_limit_never_reach_the_model(serve, photo):
    site = serve(megabytes=1, megapixels=1)
    assert site.upload(b"%PDF", "a.pdf").json() == {
        "file": "a.pdf",
        "error": "not a JPEG, PNG, WebP, HEIC, BMP or TIFF photo",
    }
    assert "1 megapixels" in site.upload(photo(size=(1001, 1000))).json()["error"]
    assert "photo" in site.resident.post("api/describe").json()["error"]
    large = site.upload(photo() + bytes(1_100_000))
    assert (large.status_code, "1 MB" in large.json()["error"]) == (413, True)
    start = b'--x\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
    unannounced = site.resident.post(
        "api/describe",
        content=iter([start, bytes(1_100_000)]),
        headers={"Content-Type": "multipart/form-data; boundary=x"},
    )
    assert unannounced.status_code == 413
    assert site.submit("any", note="x" * 100_000).status_code == 413
    assert site.describer.batches == []
    assert site.upload(photo(size=(1000, 1000)) + bytes(800_000)).status_code == 201


def test_the_rate_is_limited_for_each_subscriber_but_not_for_staff(serve, photo):
    site = serve(rate=2)

    def status(address, client=site.resident):
        headers = {"X-Forwarded-For": address}  # As a proxy on this machine sends it.
        return client.post("api/describe", files={"photo": photo()}, headers=headers).status_code

    assert [status("192.0.2.1") for _ in range(3)] == [200, 200, 429]
    assert (status("192.0.2.2"), status("192.0.2.1", site.staff)) == (200, 200)
    assert [status(f"2001:db8::{host}") for host in range(3)] == [200, 200, 429]
    guesses = [site.resident.post("staff", data={"token": "guess"}) for _ in range(3)]
    assert [guess.status_code for guess in guesses] == [401, 401, 429]


def test_overload_is_refused_before_the_upload_is_read(serve):
    site = serve(queue=1)
    site.describer.may_finish.clear()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        first = pool.submit(site.upload)
        assert site.describer.entered.wait(60)
        with socket.create_connection(("127.0.0.1", site.resident.base_url.port), 60) as client:
            client.sendall(
                b"POST /api/describe HTTP/1.1\r\nHost: x\r\nContent-Length: 999999\r\n"
                b"Content-Type: multipart/form-data; boundary=x\r\n\r\n"
            )
            assert re.match(rb"HTTP/1.1 503.*retry-after", client.recv(4096), re.DOTALL)
        assert site.staff.get("staff").status_code == 200
        site.describer.may_finish.set()
        assert first.result().status_code == site.upload().status_code == 201


def test_only_the_residents_routes_work_without_the_token(site):
    site.report()
    paths = site.resident.get("openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]] + [("get", "/staff")]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": "civic_staff=staff"}):
        open_routes = {
            path
            for method, path in routes
            if site.resident.request(
                method, path.format(number=1, draft="x"), headers=headers
            ).status_code
            != 401
        }
        assert open_routes == {"/api/describe", "/api/drafts", "/api/drafts/{draft}/submit"}
    for name in ("staff_token", "reports.sqlite"):
        assert (site.folder / name).stat().st_mode & 0o077 == 0


def test_a_session_changes_reports_only_from_our_page(site):
    url, browser = f"api/reports/{site.report()}", site.resident
    cookie = browser.post("staff", data={"token": site.token}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and site.token not in cookie
    assert browser.delete(url).status_code == 401
    assert browser.delete(url, headers={"X-Requested-With": "fetch"}).status_code == 204
    assert (stored(site), browser.get(url).status_code) == (0, 404)
    assert site.report() == 2
    browser.post("sign-out")
    assert browser.get("staff").status_code == 401


def test_old_and_surplus_drafts_go_but_reports_stay(site, monkeypatch):
    monkeypatch.setattr(store, "MOST_DRAFTS", 2)
    site.report()
    drafts = [site.upload().json()["draft"] for _ in range(3)]
    assert [site.submit(draft).status_code for draft in drafts[:2]] == [404, 201]
    monkeypatch.setattr(store, "DRAFT_LIFE", store.DRAFT_LIFE * 0)
    site.upload()
    assert stored(site) == stored(site, "reports") == 2


def test_a_full_disk_acknowledges_nothing_and_loses_nothing(site, monkeypatch, photo):
    site.report()
    connect = sqlite3.connect

    def without_room(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")  # Stops at the file's present size.
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", without_room)
        assert site.upload(photo(size=(900, 900))).status_code == 503
    assert site.report() == 2

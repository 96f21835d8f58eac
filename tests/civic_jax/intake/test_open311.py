import concurrent.futures
import socket

import pytest

from civic_jax.intake.open311.config import Open311Config, read_config
from civic_jax.intake.open311.forwarding import Forwarder
from civic_jax.intake.store import Store
from streetgraph.errors import UserError

both_formats = pytest.mark.parametrize("format", ["xml", "json"])


def test_nothing_is_sent_without_an_endpoint(site):
    reply = site.staff.post(f"api/reports/{site.report()}/forward")
    assert (reply.status_code, "--open311" in reply.json()["error"]) == (409, True)


@both_formats
def test_a_report_is_filed_once_however_often_staff_click(serve, city, format):
    site = serve({**city.config, "format": format})
    note = "Près de l'école & api_key=x <b>"
    place = {"predicate": "near", "object": "tree"}
    number = site.report(note=note, location={"lat": 51.5, "lon": -0.00005}, relation=place)
    assert city.requests == []
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        deliveries = list(pool.map(site.forward, [number] * 6))
    assert {(one["state"], one["request_id"]) for one in deliveries} == {("filed", "700")}
    assert city.requests == [
        {
            "api_key": ["sesame"],
            "jurisdiction_id": ["town.example"],
            "service_code": ["001"],
            "description": [f"A pothole near the tree. [{deliveries[0]['reference']}]\n\n{note}"],
            "address_string": ["1 High Street"],
            "lat": ["51.5"],
            "long": ["-0.00005"],
            "attribute[DEPTH]": ["deep"],
            "attribute[LANES][]": ["1", "2"],
        }
    ]
    assert site.staff.get(f"api/reports/{number}").json()["status"] == "accepted"


@both_formats
def test_tokens_are_resolved_later_and_a_blackbox_gives_no_id(serve, city, format):
    config = {**city.config, "format": format}
    site = serve(config)
    garbage, crack = site.report(category="garbage"), site.report(category="crack")
    assert [site.forward(garbage)["state"] for _ in range(2)] == ["pending"] * 2
    assert [site.forward(crack)["state"] for _ in range(2)] == ["filed"] * 2
    city.issues_ids = True
    restarted, url = serve(config), f"api/reports/{garbage}"
    states = (restarted.staff.get(url).json()["delivery"]["request_id"] for _ in range(5000))
    assert ("700" in states, len(city.requests)) == (True, 2)  # Without a click by staff.


@both_formats
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"api_key": "wrong"}, "403: Invalid api_key"),
        ({"jurisdiction_id": ""}, "400: jurisdiction_id"),
        ({"services": {"pothole": {"code": "1"}}}, "no service 1: it has 001"),
        ({"services": {"pothole": {"code": "001"}}}, "needs the attribute DEPTH"),
    ],
)
def test_a_refusal_is_explained_and_can_be_sent_again(serve, city, format, mistake, message):
    site = serve({**city.config, "format": format, **mistake})
    delivery = site.forward(site.report())
    assert (delivery["state"], city.requests) == ("failed", [])
    assert message in delivery["message"]
    mended = Forwarder(Store(site.folder / "reports.sqlite"), Open311Config(**city.config))
    assert mended.forward(1).delivery.state == "filed"


def test_a_city_that_is_down_surely_lacks_the_report(serve, city):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        site = serve({**city.config, "endpoint": endpoint})
        delivery = site.forward(site.report())
    assert (delivery["state"], "cannot be reached" in delivery["message"]) == ("failed", True)


def test_rejected_and_unmapped_reports_stay_here(serve, city):
    site = serve(city.config)
    site.staff.patch(f"api/reports/{site.report()}", json={"status": "rejected"})
    for number, message in [(1, "rejected"), (site.report(category="other"), "no service code")]:
        assert message in site.staff.post(f"api/reports/{number}/forward").json()["error"]
    assert city.requests == []


@both_formats
@pytest.mark.parametrize(
    "reply", ["late", None, (504, "<html>Gateway</html>"), (200, "<html/>"), (200, '{"a": 1}')]
)
def test_a_lost_answer_never_files_a_report_twice(serve, city, format, reply):
    site = serve({**city.config, "format": format, "timeout": 1.5 if reply == "late" else 60})
    city.after_filing = city.hang if reply == "late" else lambda: reply
    city.lists_requests, number = False, site.report()
    assert [site.forward(number)["state"] for _ in range(2)] == ["unsure"] * 2
    city.lists_requests = True
    site.staff.post(f"api/reports/{number}/settle", json={"request_id": None})  # Too hasty.
    assert (site.forward(number)["request_id"], len(city.requests)) == ("700", 1)


def test_staff_settle_what_the_city_does_not_list(serve, city):
    site = serve(city.config)
    city.after_filing = city.requests.clear
    lost, unlisted = site.report(), site.report()
    assert [site.forward(number)["state"] for number in (lost, unlisted)] == ["unsure"] * 2
    city.after_filing = None
    site.forward(site.report(note=f"[SG-{lost}-"))
    assert site.forward(lost)["state"] == "unsure"

    def settle(number, request_id):
        return site.staff.post(f"api/reports/{number}/settle", json={"request_id": request_id})

    settle(lost, None), settle(unlisted, "A-1")
    assert [site.forward(number)["request_id"] for number in (lost, unlisted)] == ["701", "A-1"]
    assert (settle(lost, None).status_code, len(city.requests)) == (409, 2)


CONFIG = 'endpoint = "https://city.example"\napi_key = "sesame"\nservices.crack.code = "007"\n'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("https", "http", "endpoint: use https"),
        ('"007"', "007", "not TOML.*line 3"),
        ("api_key", "key", "api_key: Field required"),
        ("crack.code", "crack.code = 1\nservices.crack.kode", "services.crack.kode"),
    ],
)
def test_a_mistake_in_the_file_is_named_without_the_key(tmp_path, old, new, message):
    (file := tmp_path / "city.toml").write_text(CONFIG.replace(old, new), encoding="utf-8-sig")
    with pytest.raises(UserError, match=message) as error:
        read_config(file)
    assert "sesame" not in str(error.value)

"""The service on a stand-in for the models, and a city's Open311 server, both on loopback."""

import contextlib
import datetime
import http.server
import io
import json
import socket
import threading
import urllib.parse
from xml.sax.saxutils import escape

import httpx2
import numpy as np
import pytest
import uvicorn
from PIL import ExifTags, Image

from civic_jax.detector.findings import Detection, Findings
from civic_jax.intake.limits import Limits
from civic_jax.intake.open311.config import Open311Config
from civic_jax.intake.web.app import create_app
from civic_jax.output.graphs import make_graph
from civic_jax.relations.scene import Relation


class StandIn:
    """Sees a pothole in a red photo, unsure garbage in a green one and nothing in a blue one."""

    issues, batch_size, workers = ("crack", "garbage", "manhole", "pothole"), 4, 1

    def __init__(self, *_):
        self.batches, self.entered, self.may_finish = [], threading.Event(), threading.Event()
        self.may_finish.set()

    def __call__(self, image):
        """Only the command's warming up."""

    def batch(self, photos):
        self.batches.append(len(photos))
        self.entered.set()
        assert self.may_finish.wait(60)
        return list(map(self._graph, photos))

    def _graph(self, photo):
        category = ("pothole", "garbage", None)[np.mean(photo.image, axis=(0, 1)).argmax()]
        objects = [
            Detection(category, 0.9, np.array([0.25, 0.5, 0.75, 0.75])),
            Detection("street", 0.6, np.array([0, 0.25, 1, 1])),
        ]
        findings = Findings(category, 0.9, category == "garbage", objects if category else [], {})
        return make_graph(None, photo, findings, [Relation(0, "on", 1, 0.5)] if category else [])


def make_photo(colour="red", size=(320, 240), seed=0, format="JPEG"):
    """A file from a camera at 33.5° S, 18.25° E that names its owner wherever it can."""
    noise = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8)
    image = Image.blend(Image.new("RGB", size, colour), Image.fromarray(noise).resize(size), 0.3)
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Ada Owner"
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33, 30, 0), 3: "E", 4: (18, 15, 0)}
    file = io.BytesIO()
    image.save(file, format, exif=exif.tobytes(), comment="Ada Owner", xmp=b"<x>Ada Owner</x>")
    return file.getvalue()


@pytest.fixture
def photo():
    return make_photo


class Site:
    """A running service, with a resident's client and a member of staff's."""

    def __init__(self, url, folder, describer=None):
        self.url, self.folder, self.describer = url, folder, describer
        self.token = (folder / "staff_token").read_text().strip()
        options = {"base_url": url, "timeout": 120, "verify": False}
        self.resident = httpx2.Client(**options)
        self.staff = httpx2.Client(**options, headers={"Authorization": f"Bearer {self.token}"})

    def upload(self, content=None, name="a.jpg", to="api/drafts"):
        return self.resident.post(to, files={"photo": (name, content or make_photo())})

    def submit(self, draft, **answer):
        answer = {"category": "pothole", "address": "1 High Street", **answer}
        return self.resident.post(f"api/drafts/{draft}/submit", json=answer)

    def report(self, content=None, name="a.jpg", **answer):
        draft = self.upload(content, name).json()["draft"]
        return self.submit(draft, **answer).raise_for_status().json()["number"]

    def forward(self, number):
        return self.staff.post(f"api/reports/{number}/forward").json()["delivery"]


@pytest.fixture
def site_at():
    return Site


@pytest.fixture
def serve(tmp_path):
    """Starts the service in this process."""
    with contextlib.ExitStack() as running:

        def start(open311=None, **limits):
            describer, config = StandIn(), open311 and Open311Config(**open311)
            app = create_app(tmp_path, describer, Limits(**limits), config)
            listener = socket.create_server(("127.0.0.1", 0))
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
            thread = threading.Thread(target=server.run, args=([listener],))
            site = Site(f"http://127.0.0.1:{listener.getsockname()[1]}/", tmp_path, describer)
            thread.start()
            running.callback(thread.join)
            running.callback(setattr, server, "should_exit", True)
            running.callback(describer.may_finish.set)
            return site

        yield start


@pytest.fixture
def site(serve):
    return serve()


class City(http.server.ThreadingHTTPServer):
    """Written from the GeoReport v2 specification.

    Attributes:
      requests: the forms of all that it has filed.
      after_filing: called between filing and answering. It may return another (status, body).
      lists_requests, issues_ids: whether GET requests, and GET tokens, know of them yet.
    """

    types = {"001": "realtime", "B 2": "batch", "3": "blackbox"}  # noqa: RUF012

    def __init__(self):
        super().__init__(("127.0.0.1", 0), CityHandler)
        self.requests, self.lists_requests, self.issues_ids = [], True, False
        self.after_filing, self.filed, self.wake = None, threading.Event(), threading.Event()
        self.config = {
            "endpoint": f"http://127.0.0.1:{self.server_port}/v2",
            "api_key": "sesame",
            "jurisdiction_id": "town.example",
            "services": {
                "pothole": {"code": "001", "attributes": {"DEPTH": "deep", "LANES": ["1", "2"]}},
                "garbage": {"code": "B 2"},
                "crack": {"code": 3},
            },
        }

    def hang(self):
        self.wake.wait(60)

    def get(self, path, query):
        match path:
            case ["services"]:
                return "services", [
                    {"service_code": int(code) if code == "3" else code, "type": kind}
                    | {"metadata": code == "001"}
                    for code, kind in self.types.items()
                ]
            case ["services", "001"]:
                attributes = [
                    {"code": code, "required": required, "variable": variable, "description": "?"}
                    for code, required, variable in [
                        ("DEPTH", True, True),
                        ("LANES", False, True),
                        ("NOTICE", True, False),
                    ]
                ]
                return "service_definition", {"service_code": "001", "attributes": attributes}
            case ["tokens", token]:
                request_id = 700 + int(token.removeprefix("t/")) if self.issues_ids else None
                return "service_requests", [{"service_request_id": request_id, "token": token}]
            case ["requests"]:
                start, end = (
                    datetime.datetime.fromisoformat(query[f"{x}_date"][0]) for x in ("start", "end")
                )
                return "service_requests", [
                    {"service_request_id": 700 + index, "description": form["description"][0]}
                    for index, form in enumerate(self.requests)
                    if self.lists_requests and form["service_code"] == query["service_code"]
                    if start < datetime.datetime.now(datetime.UTC) < end
                ]
        raise CityRefusal(404, "no such resource")

    def post(self, form):
        if form.get("api_key") != ["sesame"]:
            raise CityRefusal(403, "Invalid api_key received")
        if not ({"lat", "long"} <= form.keys() or "address_string" in form):
            raise CityRefusal(400, "no location")
        (code,), index = form["service_code"], len(self.requests)
        if code == "001" and form.get("attribute[DEPTH]") != ["deep"]:
            raise CityRefusal(400, "bad DEPTH")
        self.requests.append(form)
        self.filed.set()
        return "service_requests", {
            "realtime": [{"service_request_id": 700 + index, "account_id": None}],
            "batch": [{"token": f"t/{index}"}],
            "blackbox": [],
        }[self.types[code]]


class CityRefusal(Exception):
    pass


def as_xml(tag, value):
    if isinstance(value, list):
        item = "request" if tag == "service_requests" else tag[:-1]
        inside = "".join(as_xml(item, one) for one in value)
    elif isinstance(value, dict):
        inside = "".join(as_xml(*pair) for pair in value.items())
    else:
        inside = escape(value) if isinstance(value, str) else json.dumps(value).replace("null", "")
    return f"<{tag}>\n  {inside}\n</{tag}>"


class CityHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        path = url.path.removeprefix("/v2/").rpartition(".")[0].split("/")
        query = urllib.parse.parse_qs(url.query)
        path = list(map(urllib.parse.unquote, path))
        self.reply(*self.outcome(query, lambda: self.server.get(path, query)))

    def do_POST(self):
        assert self.headers["Content-Type"].startswith("application/x-www-form-urlencoded")
        assert self.path in ("/v2/requests.xml", "/v2/requests.json")
        form = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        outcome = self.outcome(form, lambda: self.server.post(form))
        if self.server.after_filing:
            outcome = self.server.after_filing()
        if outcome:
            self.reply(*outcome)

    def outcome(self, fields, act):
        try:
            if fields.get("jurisdiction_id") != ["town.example"]:
                raise CityRefusal(400, "jurisdiction_id was not provided")
            status, (tag, value) = 200, act()
        except CityRefusal as refusal:
            status, tag = refusal.args[0], "errors"
            value = [{"code": status, "description": refusal.args[1]}]
        if urllib.parse.urlsplit(self.path).path.endswith(".json"):
            return status, json.dumps(value)
        return status, f'<?xml version="1.0" encoding="utf-8"?>\n{as_xml(tag, value)}'

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def city():
    with City() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.wake.set()
        server.shutdown()

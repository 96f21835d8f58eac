"""`civic serve` as a process of its own."""

import concurrent.futures
import contextlib
import itertools
import socket
import subprocess
import sys
import threading
from pathlib import Path

import httpx2
import pytest

import civic_jax
from civic_cli.main import main
from civic_jax.intake.web.app import claim_folder

ON_THE_STAND_IN = f"""
import runpy, civic_jax
civic_jax.Describer = runpy.run_path({str(Path(__file__).with_name("conftest.py"))!r})["StandIn"]
"""


@pytest.fixture
def launch(tmp_path, site_at):
    with contextlib.ExitStack() as running:

        def start(*flags, before=ON_THE_STAND_IN):
            program = f"{before}\nfrom civic_cli.main import main; raise SystemExit(main())"
            command = [sys.executable, "-c", program, "serve", "--port=0", *flags]
            process = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
            running.enter_context(process)
            running.callback(process.kill)
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            return process, site_at(url, tmp_path / "intake")

        yield start


def test_a_kill_loses_no_acknowledged_report_and_files_none_twice(launch, city, tmp_path):
    (tmp_path / "city.toml").write_text(
        f'endpoint = "{city.config["endpoint"]}"\napi_key = "sesame"\n'
        'jurisdiction_id = "town.example"\n[services]\ncrack = { code = "3" }\n'
    )
    process, site = launch("--open311=city.toml", "--max_rate=100000")
    forwarded, city.after_filing = site.report(category="crack"), city.hang
    acknowledged, notes, busy = {}, itertools.count(), threading.Event()

    def keep_reporting():
        with contextlib.suppress(httpx2.TransportError):
            for note in map(str, notes):
                acknowledged[site.report(note=note)] = note
                if len(acknowledged) > 20:
                    busy.set()

    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        pool.submit(site.forward, forwarded)
        residents = [pool.submit(keep_reporting) for _ in range(4)]
        was_busy = city.filed.wait(60) and busy.wait(60)
        process.kill()
        process.wait()
    assert was_busy and not any(one.exception() for one in residents)

    _, again = launch("--open311=city.toml")
    kept = {one["number"]: one["answer"]["note"] for one in again.staff.get("api/reports").json()}
    assert acknowledged.items() <= kept.items()
    assert all(again.staff.get(f"api/reports/{n}/photo.jpg").is_success for n in kept)
    assert (again.forward(forwarded)["request_id"], len(city.requests)) == ("700", 1)
    assert again.token == site.token


def test_a_folder_or_a_port_in_use_gets_one_line(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = ["serve", f"--data_dir={tmp_path}", f"--port={taken.getsockname()[1]}"]
        with claim_folder(tmp_path):
            assert main(command) == 1
        assert main(command) == 1
    folder, port = capsys.readouterr().err.splitlines()
    assert "another server" in folder and "--port" in port


def test_a_missing_extra_names_its_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve"]) == 1
    assert "pip install '.[serve]'" in capsys.readouterr().err


def test_the_shipped_models_answer_concurrent_requests_as_describe_does(launch, shared):
    issues = shared / "data/civic/issues"
    files = [
        next(iter(sorted((issues / name).rglob("*.jpg"))))
        for name in ("pothole_yolo", "garbage_yolo", "graffiti_yolo", "manhole_voc", "crack_coco")
    ]
    _, site = launch(before="")
    with concurrent.futures.ThreadPoolExecutor(len(files)) as pool:
        replies = pool.map(lambda x: site.upload(x.read_bytes(), to="api/describe").json(), files)
    for served, expected in zip(replies, civic_jax.describe(files), strict=True):
        assert served == expected | {"file": "a.jpg"}

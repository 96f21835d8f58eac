import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from ggt_cli.main import main
from road_tiles import open_tiles

HOST = """
import functools, os, signal, sys
from jax._src.lib import xla_client
from ggt_cli.main import main
from streetgraph import records
from streetgraph.training import loop

gloo = xla_client._xla.make_gloo_tcp_collectives
xla_client._xla.make_gloo_tcp_collectives = functools.partial(gloo, hostname="127.0.0.1")
read_records, take_steps = records.read_records, loop.take_steps

def told(dataset, split, rows):
    print(split, rows, flush=True)
    return read_records(dataset, split, rows)

def fragile(*arguments):
    for taken in take_steps(*arguments):
        if taken[0] == int(sys.argv[1]):
            os.kill(os.getpid(), signal.SIGKILL)
        yield taken

records.read_records, loop.take_steps = told, fragile
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def start():
    """Starts two hosts. The second is killed at a step."""
    started = []

    def run(arguments, fatal_step):
        with socket.create_server(("127.0.0.1", 0)) as free:
            cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--hosts=2"]
        for host, step in enumerate(["0", str(fatal_step)]):
            command = [sys.executable, "-c", HOST, step, *arguments, *cluster, f"--host={host}"]
            environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
            started.append(
                subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
            )
        return started[-2:]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def test_two_hosts_resume_after_one_is_killed(
    tiles, training, alone, assert_same_weights, start, tmp_path
):
    arguments = [*training, f"--data_dir={tiles}", f"--workdir={tmp_path}"]
    survivor, killed = start(arguments, fatal_step=5)
    assert killed.wait(300) == -signal.SIGKILL
    survivor.kill()  # As a scheduler would.
    # Starting again from the beginning would be killed at step 2.
    hosts = start(arguments, fatal_step=2)
    outputs = [host.communicate(timeout=300)[0] for host in hosts]
    assert [host.returncode for host in hosts] == [0, 0]
    assert_same_weights(tmp_path, alone)
    first, second = (re.search(r"train range\((\d+), (\d+)", text).groups() for text in outputs)
    count = len(open_tiles(tiles).split("train").nodes)
    assert [int(row) for row in (*first, *second)] == [0, -(-count // 2), -(-count // 2), count]


@pytest.mark.parametrize(
    "cluster",
    [
        "--hosts=2 --host=0",
        "--coordinator=127.0.0.1:1",
        "--coordinator=127.0.0.1 --hosts=2 --host=0",
        "--coordinator=127.0.0.1:1 --hosts=2 --host=2",
    ],
)
def test_a_half_described_cluster_is_refused(cluster, monkeypatch, capsys):
    monkeypatch.setattr("jax.distributed.initialize", pytest.fail)
    assert main(["train", "--data_dir=data", "--workdir=run", *cluster.split()]) == 1
    assert "--coordinator=HOST:PORT" in capsys.readouterr().err

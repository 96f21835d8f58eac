"""Latency and throughput of `civic serve`, beside the pipeline of `civic describe` on a folder.

    python benchmarks/civic_serve_load.py PHOTOS --photos=48

Start-up is left out of both. The clients run on the same cores as the server.
"""

import concurrent.futures
import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import httpx2
import numpy as np
from absl import app, flags, logging

from civic_jax import Describer
from civic_jax.evaluation.speed import photos_per_second
from civic_jax.intake.limits import Limits
from civic_jax.photos.finding import find_photos

_PHOTOS = flags.DEFINE_integer("photos", 48, "How many photos each measurement takes.")
_ROUNDS = flags.DEFINE_integer("rounds", 2, "How many times the measurements take turns.")


@contextlib.contextmanager
def _service() -> Iterator[httpx2.Client]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["civic", "serve", "--port=0", f"--data_dir={folder}", "--max_rate=100000"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            try:
                yield httpx2.Client(base_url=server.stdout.readline().strip(), timeout=120)
            finally:
                server.terminate()


def _load(service: httpx2.Client, files: Sequence[Path], clients: int) -> dict[str, object]:
    def post(file: Path) -> httpx2.Response:
        return service.post("api/describe", files={"photo": file.read_bytes()})

    start = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(clients) as pool:
        replies = list(pool.map(post, files))
    rate = sum(reply.is_success for reply in replies) / (time.perf_counter() - start)
    result: dict[str, object] = {"clients": clients, "photos_per_second": round(rate, 2)}
    for status in sorted({reply.status_code for reply in replies}):
        seconds = [one.elapsed.total_seconds() for one in replies if one.status_code == status]
        median, slow = np.percentile(seconds, [50, 95]).round(3)
        result[str(status)] = {"replies": len(seconds), "median_s": median, "p95_s": slow}
    return result


def main(arguments: Sequence[str]) -> None:
    files = find_photos(arguments[1:])[: _PHOTOS.value]
    describer = Describer()
    with _service() as service:
        list(describer.stream(files[:4]))
        _load(service, files[:4], 4)
        for _ in range(_ROUNDS.value):
            rate = photos_per_second(describer.stream, files)
            print(json.dumps({"folder_photos_per_second": round(rate, 2)}))
            for clients in (16, 1):
                print(json.dumps(_load(service, files, clients)))
        too_many = 2 * Limits.queue
        print(json.dumps(_load(service, (files * too_many)[:too_many], too_many)))


if __name__ == "__main__":
    logging.set_verbosity(logging.WARNING)
    app.run(main)

"""Gathers the photos of concurrent requests into batches for the device."""

import collections
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from civic_jax.output.graphs import Graph
from civic_jax.photos.reading import Photo


class Batcher:
    """A free worker takes all the photos that wait, up to a batch. No photo waits for company."""

    def __init__(
        self, describe: Callable[[Sequence[Photo]], list[Graph]], batch_size: int, workers: int
    ) -> None:
        self._describe, self._batch_size = describe, batch_size
        self._waiting: collections.deque[tuple[Photo, Future[Graph]]] = collections.deque()
        self._taking = threading.Lock()
        self._pool = ThreadPoolExecutor(workers)

    def submit(self, photo: Photo) -> Future[Graph]:
        future: Future[Graph] = Future()
        future.set_running_or_notify_cancel()  # One request's cancelling must not fail its batch.
        self._waiting.append((photo, future))
        self._pool.submit(self._run_batch)
        return future

    def _run_batch(self) -> None:
        with self._taking:
            count = min(self._batch_size, len(self._waiting))
            batch = [self._waiting.popleft() for _ in range(count)]
        if not batch:
            return
        photos, futures = zip(*batch, strict=True)
        try:
            graphs = self._describe(photos)
        except Exception as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future, graph in zip(futures, graphs, strict=True):
                future.set_result(graph)

"""Takes an uploaded file through decoding and the model, off the event loop."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import fastapi

from civic_jax.intake.batching import Batcher
from civic_jax.intake.limits import Limits
from civic_jax.intake.reports import plain_text
from civic_jax.output.graphs import Graph
from civic_jax.photos.reading import Photo, open_photo
from streetgraph.errors import UserError

_LONGEST_NAME = 255


class BadPhoto(UserError):
    def __init__(self, file: str, reason: str) -> None:
        super().__init__(reason)
        self.file = file


class Uploads:
    """Use it from the event loop only."""

    def __init__(self, batcher: Batcher, limits: Limits) -> None:
        self.limits, self._batcher, self._in_hand = limits, batcher, 0
        # A large photo takes hundreds of megabytes while it is decoded.
        self._decoders = ThreadPoolExecutor(min(8, os.cpu_count() or 1))

    def check_room(self) -> None:
        if self._in_hand >= self.limits.queue:
            message = "the service is busy: try again in a moment"
            raise fastapi.HTTPException(503, message, {"Retry-After": "5"})

    async def describe(self, upload: fastapi.UploadFile) -> tuple[Graph, Photo]:
        """A photo takes up room only once it has arrived, so slow senders keep nobody out."""
        self.check_room()
        name = plain_text(upload.filename or "")[:_LONGEST_NAME]
        self._in_hand += 1
        try:
            photo = await asyncio.wrap_future(self._decoders.submit(self._open, upload, name))
            graph = await asyncio.wrap_future(self._batcher.submit(photo))
        finally:
            self._in_hand -= 1
        return {**graph, "file": name}, photo

    def _open(self, upload: fastapi.UploadFile, name: str) -> Photo:
        try:
            return open_photo(upload.file.read(), most_pixels=self.limits.megapixels * 10**6)
        except UserError as error:
            raise BadPhoto(name, str(error)) from error

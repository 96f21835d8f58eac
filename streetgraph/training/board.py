"""Scalars for TensorBoard."""

import time
from collections.abc import Mapping
from typing import Any

from etils import epath
from tensorboardX import event_file_writer, record_writer, summary
from tensorboardX.proto import event_pb2


class Board:
    """Writes in the caller's thread: `SummaryWriter` hangs once a full disk has killed its own.

    With no `folder` it writes nothing. Earlier logs of `first_step` and after are superseded.
    """

    def __init__(self, folder: epath.Path | None, first_step: int) -> None:
        self._events = None
        if folder is not None:
            record_writer.directory_check(str(folder))
            self._events = event_file_writer.EventsWriter(str(folder / "events"))
        events: Any = event_pb2
        self._write(first_step, session_log=events.SessionLog(status=events.SessionLog.START))

    def add(self, group: str, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items():
            self._write(step, summary=summary.scalar(f"{group}/{name}", value))

    def flush(self) -> None:
        if self._events:
            self._events.flush()

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _write(self, step: int, **content: Any) -> None:
        if self._events:
            self._events.write_event(event_pb2.Event(wall_time=time.time(), step=step, **content))

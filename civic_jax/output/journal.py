"""Streams results to a file beside the output, so that an interrupted run can go on."""

import contextlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from civic_jax.output.graphs import Graph

_log = logging.getLogger(__name__)


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.partial")


def resumable(
    files: Sequence[Path],
    describe: Callable[[Iterable[Path]], Iterator[Graph]],
    models: str,
    journal: Path,
) -> Iterator[Graph]:
    """Each file's graph, in order. Those in `journal` stand if the file and `models` are the same.

    Failures are not recorded, so that they are tried again.
    """
    done = _read(journal)
    stamps = {file: f"{models} {_stamp(file)}" for file in files}
    waiting = [file for file in files if (str(file), stamps[file]) not in done]
    if len(waiting) < len(files):
        _log.info("going on from %s: %d photos are done", journal, len(files) - len(waiting))
    graphs = describe(waiting)
    journal.parent.mkdir(parents=True, exist_ok=True)
    with journal.open("a", encoding="ascii") as stream:
        if stream.tell():
            print(file=stream)  # Ends a line that was cut short.
        for file in files:
            graph = done.get((str(file), stamps[file]))
            if graph is None:
                graph = next(graphs)
                if "error" not in graph:
                    print(json.dumps({**graph, "stamp": stamps[file]}), file=stream, flush=True)
            yield graph


def _stamp(file: Path) -> str:
    try:
        status = file.stat()
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns}"


def _read(journal: Path) -> dict[tuple[str, str], Graph]:
    done = {}
    for line in journal.read_bytes().splitlines() if journal.exists() else []:
        with contextlib.suppress(ValueError, KeyError, TypeError):
            graph = json.loads(line)
            done[graph["file"], graph.pop("stamp")] = graph
    return done

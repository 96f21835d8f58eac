"""civic describe PHOTO_OR_DIR... [--output=graphs.jsonl] [--report=report.html]

Gives one Civic Issue Graph for each photo: its category, boxes, relations, a sentence and its
location. A photo that cannot be read gets an error line, and the rest go on. With --output, an
interrupted run goes on from where it stopped when it is run again.

example: civic describe photos/ --output=issues.csv --report=report.html
"""

import json
import logging
from pathlib import Path

from absl import flags

from civic_cli import models
from streetgraph.errors import UserError

_log = logging.getLogger("civic_jax")

FLAGS = flags.FlagValues()
flags.DEFINE_string(
    "output",
    None,
    "A .jsonl, .json, .csv or .geojson file. By default, JSON Lines go to standard output.",
    flag_values=FLAGS,
)
flags.DEFINE_string(
    "report", None, "An .html page to write, with the boxes and graphs drawn.", flag_values=FLAGS
)
models.define_flags(FLAGS)


def has_large_buffers() -> bool:
    return False


def run(arguments: list[str]) -> None:
    if not arguments:
        raise UserError("no photos: name a photo or a folder, as in `civic describe photo.jpg`")
    import tqdm

    from civic_jax import Describer
    from civic_jax.output import formats, journal
    from civic_jax.photos.finding import find_photos

    files = find_photos(arguments)
    output, report = (Path(name) if name else None for name in (FLAGS.output, FLAGS.report))
    _check_outputs(output, report, files)
    describer = Describer(FLAGS.checkpoint, models.towers(FLAGS))
    kept = output or report
    partial = journal.journal_path(kept) if kept else None
    if partial:
        stream = journal.resumable(files, describer.stream, describer.fingerprint, partial)
    else:
        stream = describer.stream(files)
    graphs = []
    for graph in tqdm.tqdm(
        stream, total=len(files), unit="photo", disable=None if output else True
    ):
        graphs.append(graph)
        if not output:
            print(json.dumps(graph), flush=True)
    failures = [f"{graph['file']}: {graph['error']}" for graph in graphs if "error" in graph]
    all_failed = len(failures) == len(graphs)
    # A run that read nothing must not replace an earlier run's results.
    if output and not (all_failed and output.exists()):
        formats.write_graphs(output, graphs)
    if report and not all_failed:
        from civic_jax.output.report import write_report

        write_report(report, graphs)
    if partial:
        partial.unlink(missing_ok=True)
    if all_failed:
        raise UserError(f"no photo could be read; {failures[0]}")
    if failures:
        _log.warning("%d of %d photos failed, such as %s", len(failures), len(files), failures[0])


def _check_outputs(output: Path | None, report: Path | None, files: list[Path]) -> None:
    from civic_jax.output.formats import check_format
    from streetgraph.atomic import check_output

    for path in filter(None, (output, report)):
        check_output(path, files)
    if output:
        check_format(output)
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"cannot write {report}: end the report's name in .html")

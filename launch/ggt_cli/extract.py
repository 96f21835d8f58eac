"""Turns a road mask, a probability map or an aerial photo into a road network.

usage: ggt extract INPUT... --output=roads.geojson
example: ggt extract mask.tif --output=roads.gpkg --preview=roads.png

Georeferenced inputs give one network in its place on Earth; others give pixel coordinates.
"""

import logging
from pathlib import Path
from typing import Any

from absl import flags

from ggt_cli import options
from ggt_jax.extraction.settings import METHODS, MIN_CONFIDENCE, VIEWS
from streetgraph.atomic import check_output
from streetgraph.errors import UserError

FLAGS = flags.FlagValues()
_ON: dict[str, Any] = {"flag_values": FLAGS}
_PICTURES = (".png", ".jpg", ".jpeg")
flags.DEFINE_string(
    "output", None, "A .geojson, .gpkg, .shp, .parquet or .graphml file.", required=True, **_ON
)
flags.DEFINE_string("preview", None, "Also draw the network over the input, as a .png.", **_ON)
flags.DEFINE_bool("imagery", False, "The input is a colour aerial photo.", **_ON)
flags.DEFINE_integer("views", VIEWS, "Turns of a photo to read, 1 to 8: fewer is faster.", **_ON)
flags.DEFINE_float("resolution", None, "Metres per pixel if not georeferenced; else 1.", **_ON)
options.define_mask_values(FLAGS)
flags.DEFINE_float(
    "min_confidence", MIN_CONFIDENCE, "Higher gives fewer false links and more gaps.", **_ON
)
flags.DEFINE_float(
    "max_gap",
    None,
    "Metres of bare ground to bridge: 50 for a segmenter's mask, 0 for a clean one.",
    **_ON,
)
flags.DEFINE_enum("method", "model", METHODS, "The model, or a baseline.", **_ON)
options.define_checkpoint(FLAGS)
options.define_json(FLAGS)


def has_large_buffers() -> bool:
    return bool(FLAGS.imagery)


def run(arguments: list[str]) -> None:
    check_output(FLAGS.output, arguments)
    if FLAGS.preview:
        check_output(FLAGS.preview, arguments)
        if Path(FLAGS.preview).suffix.lower() not in _PICTURES:
            raise UserError(f"--preview={FLAGS.preview} must end in {', '.join(_PICTURES)}")

    import ggt_jax
    from ggt_jax.extraction.writing import writer_for

    writer_for(FLAGS.output)  # A name that will not do is refused before the work is done.
    network = ggt_jax.extract(
        arguments,
        imagery=FLAGS.imagery,
        views=FLAGS.views,
        resolution=FLAGS.resolution,
        checkpoint=FLAGS.checkpoint,
        method=FLAGS.method,
        min_confidence=FLAGS.min_confidence,
        max_gap=FLAGS.max_gap,
        preview=FLAGS.preview,
        **options.mask_values(FLAGS),
    )
    if not len(network.lines):
        logging.getLogger("ggt_jax").warning("no road was found: --preview shows what was read")
    ggt_jax.write_network(network, FLAGS.output)
    options.print_results(network.summary(), FLAGS.json)

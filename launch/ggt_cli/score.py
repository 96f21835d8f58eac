"""Compares two road files by SpaceNet's APLS and Sat2Graph's TOPO.

usage: ggt score TRUTH PROPOSAL [--planar]
example: ggt score osm_roads.gpkg roads.geojson --json
"""

from absl import flags

from ggt_cli import options
from streetgraph.errors import UserError

FLAGS = flags.FlagValues()
flags.DEFINE_bool("planar", False, "Read the coordinates as metres.", flag_values=FLAGS)
options.define_road_choice(FLAGS)
options.define_json(FLAGS)


def run(arguments: list[str]) -> None:
    if len(arguments) != 2:
        raise UserError("name two road files: ggt score TRUTH PROPOSAL")

    import ggt_jax

    truth, proposal = arguments
    scores = ggt_jax.score(
        truth, proposal, planar=FLAGS.planar, road_classes=FLAGS.road_classes, layer=FLAGS.layer
    )
    options.print_results(scores, FLAGS.json)

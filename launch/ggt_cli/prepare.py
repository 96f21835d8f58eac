"""Cuts road files into a dataset of tiles, and prints the dataset's name.

usage: ggt prepare ROADS... --data_dir=DIR
example: ggt prepare toulouse.osm.pbf --data_dir=data --export=toulouse.npz
"""

import logging

from absl import flags

from ggt_cli import options
from ggt_jax.tiles.spec import PRESETS
from streetgraph.atomic import check_output
from streetgraph.errors import UserError

FLAGS = flags.FlagValues()
flags.DEFINE_string("data_dir", None, "Where datasets are kept.", required=True, flag_values=FLAGS)
flags.DEFINE_enum("tiles", "paper", list(PRESETS), "How tiles are cut.", flag_values=FLAGS)
options.define_road_classes(FLAGS)
flags.DEFINE_string("layer", None, "The layer to read, where there are several.", flag_values=FLAGS)
flags.DEFINE_integer(
    "translations",
    None,
    "Tiles that start within one tile's width, in place of the preset's number.",
    lower_bound=1,
    upper_bound=16,
    flag_values=FLAGS,
)
flags.DEFINE_string("export", None, "Also write the graphs to this .npz file.", flag_values=FLAGS)
flags.DEFINE_string(
    "beam", None, 'Build on Apache Beam with these options: "--runner=...".', flag_values=FLAGS
)


def run(arguments: list[str]) -> None:
    if not arguments:
        raise UserError("name at least one road file: ggt prepare ROADS... --data_dir=DIR")
    if FLAGS.export:
        if not FLAGS.export.lower().endswith(".npz"):
            raise UserError(f"--export={FLAGS.export} must end in .npz")
        check_output(FLAGS.export, arguments)

    import road_tiles
    from ggt_jax.tiles.tile_set import save_npz
    from streetgraph import records

    config = road_tiles.make_config(
        arguments, FLAGS.tiles, FLAGS.road_classes, FLAGS.layer, FLAGS.translations
    )
    builder = road_tiles.RoadTiles(data_dir=FLAGS.data_dir, config=config)
    name = records.prepare(builder, FLAGS.data_dir, FLAGS.beam)
    sizes = (f"{split} {info.num_examples:,}" for split, info in builder.info.splits.items())
    logging.getLogger("road_tiles").info("tiles: %s", ", ".join(sizes))
    if FLAGS.export:
        save_npz(FLAGS.export, road_tiles.open_tiles(FLAGS.data_dir, name))
    print(name)

"""Cuts road files, or labelled imagery, into a dataset, and prints the dataset's name.

usage: ggt prepare ROADS... --data_dir=DIR
       ggt prepare FOLDER... --imagery --data_dir=DIR
example: ggt prepare toulouse.osm.pbf --data_dir=data --export=toulouse.npz

ROADS may also be `official`, or the path or address of the paper's toulouse_road_network.tar.xz.

An imagery FOLDER holds images/ and, under the same file names, masks/ or roads/ (centrelines; one
file may serve all the images). In an optional valid/, black marks ground to leave out.
"""

import logging
from typing import Any

from absl import flags

from ggt_cli import options
from ggt_jax.tiles.spec import PRESETS
from streetgraph.errors import UserError

_FOR_TILES = ("tiles", "translations")
_FOR_IMAGERY = ("resolution", "validation_scenes", "test_scenes")

FLAGS = flags.FlagValues()
_ON: dict[str, Any] = {"flag_values": FLAGS}
flags.DEFINE_string("data_dir", None, "Where datasets are kept.", required=True, **_ON)
flags.DEFINE_enum("tiles", "paper", list(PRESETS), "How tiles are cut.", **_ON)
options.define_road_choice(FLAGS)
flags.DEFINE_integer(
    "translations",
    None,
    "Tiles that start within one tile's width, in place of the preset's number.",
    lower_bound=1,
    upper_bound=16,
    **_ON,
)
flags.DEFINE_string("export", None, "Also write the dataset to this .npz file.", **_ON)
flags.DEFINE_string("beam", None, 'Build on Apache Beam with these options: "--runner=...".', **_ON)
flags.DEFINE_bool("imagery", False, "Prepare aerial images for the segmenter.", **_ON)
flags.DEFINE_float(
    "resolution", None, "Metres per pixel of images not georeferenced.", lower_bound=0.01, **_ON
)
flags.DEFINE_list("validation_scenes", [], "Names, or patterns with *; else a tenth.", **_ON)
flags.DEFINE_list("test_scenes", [], "Likewise; a name that both match is for validation.", **_ON)
options.define_mask_values(FLAGS)


def run(arguments: list[str]) -> None:
    if not arguments:
        raise UserError("name what to cut: ggt prepare ROADS... --data_dir=DIR")
    if FLAGS.export:
        options.check_archive_name("export", FLAGS.export, arguments)
    unused = _FOR_TILES if FLAGS.imagery else (*_FOR_IMAGERY, *options.mask_values(FLAGS))
    for name in (name for name in unused if FLAGS[name].present):
        raise UserError(f"--{name} is used only {'without' if FLAGS.imagery else 'with'} --imagery")
    print(_prepare_imagery(arguments) if FLAGS.imagery else _prepare_tiles(arguments))


def _prepare_tiles(sources: list[str]) -> str:
    import road_tiles
    from ggt_jax.tiles.tile_set import save_npz

    config = road_tiles.make_config(
        sources, FLAGS.tiles, FLAGS.road_classes, FLAGS.layer, FLAGS.translations
    )
    name = _build(road_tiles.RoadTiles(data_dir=FLAGS.data_dir, config=config), "tiles")
    if FLAGS.export:
        save_npz(FLAGS.export, road_tiles.open_tiles(FLAGS.data_dir, name))
    return name


def _prepare_imagery(folders: list[str]) -> str:
    import road_imagery
    from ggt_jax.extraction.masks import MaskOptions
    from ggt_jax.imagery.labelling import LabelOptions
    from ggt_jax.imagery.sheets import save_sheets

    masks = MaskOptions(**options.mask_values(FLAGS))
    labels = LabelOptions(masks, tuple(FLAGS.road_classes), FLAGS.layer)
    config = road_imagery.make_config(
        folders, FLAGS.resolution, FLAGS.validation_scenes, FLAGS.test_scenes, labels
    )
    name = _build(road_imagery.RoadImagery(data_dir=FLAGS.data_dir, config=config), "sheets")
    if FLAGS.export:
        save_sheets(FLAGS.export, road_imagery.open_imagery(FLAGS.data_dir, name))
    return name


def _build(builder: Any, unit: str) -> str:
    from streetgraph import records

    name = records.prepare(builder, FLAGS.data_dir, FLAGS.beam)
    sizes = (f"{split} {info.num_examples:,}" for split, info in builder.info.splits.items())
    logging.getLogger("ggt_jax").info("%s: %s", unit, ", ".join(sizes))
    return name

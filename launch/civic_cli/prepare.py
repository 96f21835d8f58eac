"""civic prepare SOURCE... --data_dir=DIR

Builds a dataset and prints its name. The sources are all of one kind:
  boxes         COCO, YOLO, Pascal VOC, a CSV of boxes, or one folder of photos for each category
  triples       the output of `civic triples`
  scene_graphs  Visual Genome or VRD files

example: civic prepare my_photos --data_dir=data --class_map=trash_bag=garbage
"""

import logging
from pathlib import Path

from absl import flags

from civic_cli import labelled
from streetgraph.errors import UserError

FLAGS = flags.FlagValues()
flags.DEFINE_string("data_dir", None, "Where to write.", required=True, flag_values=FLAGS)
flags.DEFINE_enum(
    "kind",
    None,
    ["boxes", "triples", "scene_graphs"],
    "What the sources hold, if their names do not tell.",
    flag_values=FLAGS,
)
labelled.define_flags(FLAGS)
flags.DEFINE_string(
    "group_by",
    None,
    "A regular expression; photos whose paths have the same match stay in one split. By default, "
    "road section codes such as RS_386_386RS124739.",
    flag_values=FLAGS,
)
flags.DEFINE_bool(
    "without_photos", False, "Keep the boxes of photos that are not on disk.", flag_values=FLAGS
)
flags.DEFINE_string("photos", None, "The folder of the scene graphs' photos.", flag_values=FLAGS)
flags.DEFINE_string(
    "beam", None, 'Build on Apache Beam with these options: "--runner=...".', flag_values=FLAGS
)


def run(arguments: list[str]) -> None:
    if not arguments:
        raise UserError("no sources: name labelled photos, triples or scene graphs")
    from civic_issues.builder import prepare, read_config

    kinds = {FLAGS.kind or _kind(Path(source)) for source in arguments}
    if len(kinds) > 1:
        raise UserError(f"the sources hold {' and '.join(sorted(kinds))}: prepare each kind alone")
    options = labelled.options(FLAGS, FLAGS.without_photos)
    config = read_config(kinds.pop(), arguments, options, FLAGS.group_by, FLAGS.photos)
    name = prepare(config, FLAGS.data_dir, FLAGS.beam)
    sizes = ", ".join(f"{len(rows)} {split}" for split, rows in config.examples.items())
    logging.getLogger("civic_issues").info("%s", sizes)
    print(name)


def _kind(source: Path) -> str:
    from civic_jax.scene_graphs.reading import holds_scene_graphs

    if holds_scene_graphs(source):
        return "scene_graphs"
    return "triples" if source.suffix.lower() in (".jsonl", ".ndjson") else "boxes"

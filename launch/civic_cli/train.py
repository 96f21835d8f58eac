"""civic train --model=NAME --data_dir=DIR --workdir=DIR [--flagfile=RECIPE]

  owl_heads    adds the dataset's new classes to the detector; see --classes and --from_scratch
  faster_rcnn  the civic paper's detector
  motifnet     pre-trains the relation model on scene graphs
  classifier   the paper's VGG-16 baseline, which gives a photo one category

The work directory then serves as a --checkpoint. The same command resumes an interrupted run.

example: civic train --model=owl_heads --data_dir=data --workdir=runs/mine
"""

import json

from absl import flags

from civic_cli import (
    models,
    recipe_flags,
    train_classifier,
    train_faster_rcnn,
    train_motifnet,
    train_owl_heads,
)
from streetgraph import hosts
from streetgraph.errors import UserError

_MODELS = {
    "owl_heads": train_owl_heads,
    "faster_rcnn": train_faster_rcnn,
    "motifnet": train_motifnet,
    "classifier": train_classifier,
}

FLAGS = flags.FlagValues()
flags.DEFINE_enum("model", "owl_heads", list(_MODELS), "What to train.", flag_values=FLAGS)
flags.DEFINE_string("data_dir", None, "Where `prepare` wrote.", required=True, flag_values=FLAGS)
flags.DEFINE_string(
    "dataset", None, "A name that `prepare` printed; by default the last.", flag_values=FLAGS
)
flags.DEFINE_string("workdir", None, "Where to write the run.", required=True, flag_values=FLAGS)
flags.DEFINE_integer("steps", None, "By default, the model's.", lower_bound=1, flag_values=FLAGS)
flags.DEFINE_integer(
    "batch_size", None, "By default, the model's.", lower_bound=1, flag_values=FLAGS
)
flags.DEFINE_float(
    "learning_rate", None, "By default, the model's.", lower_bound=1e-12, flag_values=FLAGS
)
flags.DEFINE_integer("seed", 0, "Seeds weights and batches.", lower_bound=0, flag_values=FLAGS)
hosts.define_flags(FLAGS)
for _part in (recipe_flags, train_owl_heads, train_faster_rcnn, train_motifnet, models):
    _part.define_flags(FLAGS)


def run(arguments: list[str]) -> None:
    if arguments:
        raise UserError(f"unexpected {arguments[0]}: `civic prepare` it, then give its --data_dir")
    hosts.join(FLAGS.coordinator, FLAGS.hosts, FLAGS.host)
    print(json.dumps(_MODELS[FLAGS.model].run(FLAGS)))

"""Runs the civic paper's experiments, and writes its tables and figure 5. Run it again to resume.

usage: civic reproduce --data_dir=DIR --workdir=DIR [--relation_labels=FILE...] [-- TRAIN_FLAGS...]
       civic reproduce --visual_genome=DIR --dataset1=DIR [--complaints=FILE] [-- TRAIN_FLAGS...]

The first form takes the scene graphs and photos last prepared in --data_dir. The second prepares
the paper's own data and trains with its settings, which is work for a GPU. Flags of `civic train`
after `--` override the recipes.

example: civic reproduce --data_dir=data --workdir=runs/tables --discriminator_width=256
"""

from typing import Any

from absl import flags

from civic_cli import models, stages
from streetgraph.cli import check_reproduction
from streetgraph.errors import UserError

EXPERIMENTS = ("hidden_pairs", "civic_photos")
_SET_HERE = {"model", "seed", "decoder", "nodecoder", "workdir", "data_dir", "dataset", "context"}

FLAGS = flags.FlagValues()
_ON: dict[str, Any] = {"flag_values": FLAGS}
flags.DEFINE_string("data_dir", "data", "Where datasets and features are kept.", **_ON)
flags.DEFINE_string("workdir", "runs/civic_paper", "Where the runs and the tables go.", **_ON)
flags.DEFINE_list("seeds", "0,1,2", "One run of each setting for each.", **_ON)
flags.DEFINE_list(
    "experiments", [], f"Of {' and '.join(EXPERIMENTS)}; by default, what the data allow.", **_ON
)
flags.DEFINE_multi_string(
    "relation_labels", [], "Acceptable triples of validation and test photos in --data_dir.", **_ON
)
flags.DEFINE_string("visual_genome", None, "The folder of Visual Genome's photos.", **_ON)
flags.DEFINE_string("dataset1", None, "The folder of the paper's released photos.", **_ON)
flags.DEFINE_string("complaints", None, "A table of complaints, best with a photo column.", **_ON)
flags.DEFINE_string("column", None, "Its column of text, if that has no usual name.", **_ON)
flags.DEFINE_string("mirror", None, "A URL to download the label files from instead.", **_ON)
flags.DEFINE_bool("review", False, "Stop once the list of triples to review is written.", **_ON)
stages.define_flags(FLAGS)
models.define_flags(FLAGS)


def run(arguments: list[str]) -> None:
    _check_flags(arguments)
    from civic_cli import reproduce_official
    from civic_cli.reproduce_study import Study, from_prepared_data

    if FLAGS.visual_genome:
        study: Study | None = reproduce_official.prepare(FLAGS, arguments)
    else:
        study = from_prepared_data(FLAGS, arguments)
    if study:
        print(study.run())


def _check_flags(overrides: list[str]) -> None:
    if bool(FLAGS.visual_genome) != bool(FLAGS.dataset1):
        raise UserError("the paper's own route needs both --visual_genome and --dataset1")
    for name in ("complaints", "mirror", "review"):
        if FLAGS[name].value and not FLAGS.visual_genome:
            raise UserError(f"--{name} goes with --visual_genome and --dataset1: give those too")
    if FLAGS.visual_genome and FLAGS.checkpoint:
        raise UserError("the paper's own route trains its detector: leave out --checkpoint")
    if not set(FLAGS.experiments) <= set(EXPERIMENTS):
        raise UserError(f"--experiments takes {' and '.join(EXPERIMENTS)}")
    check_reproduction("civic", FLAGS.seeds, overrides, _SET_HERE)

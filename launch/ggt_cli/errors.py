"""Runs segmenters on the scenes that each was not trained on, for `ggt train --errors`.

usage: ggt errors --data_dir=DIR --checkpoint=FOLD... --output=errors.npz
example: ggt errors --data_dir=data --checkpoint=runs/0 --checkpoint=runs/1 --output=errors.npz

Train each checkpoint with `--flagfile=segmenter --set=folds=N --set=fold=K`.
"""

from typing import Any

from absl import flags

from ggt_cli import options

FLAGS = flags.FlagValues()
_ON: dict[str, Any] = {"flag_values": FLAGS}
options.define_dataset(FLAGS)
flags.DEFINE_multi_string("checkpoint", None, "One fold's segmenter.", required=True, **_ON)
flags.DEFINE_string("output", None, "The .npz file to write.", required=True, **_ON)
flags.DEFINE_integer("views", 6, "Turns and lights for each scene.", lower_bound=1, **_ON)


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)
    options.check_archive_name("output", FLAGS.output, [FLAGS.data_dir, *FLAGS.checkpoint])

    from ggt_jax.imagery.out_of_fold import out_of_fold
    from ggt_jax.imagery.sheets import save_sheets

    errors = out_of_fold(options.open_imagery(FLAGS), FLAGS.checkpoint, FLAGS.views)
    save_sheets(FLAGS.output, errors)
    options.print_results({split: len(part) for split, part in errors.splits.items()}, False)

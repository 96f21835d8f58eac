"""The flags that choose the models, shared by the commands that run the detector."""

from typing import TYPE_CHECKING

from absl import flags

if TYPE_CHECKING:
    from civic_jax.backbones.features import Towers


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "checkpoint",
        [],
        "A training --workdir or a weights file; it replaces the shipped model of its role.",
        flag_values=values,
    )
    for tower in ("owlvit", "dinov2"):
        flags.DEFINE_string(
            tower, None, "A folder with this model's files, instead of the Hub.", flag_values=values
        )


def towers(values: flags.FlagValues) -> "Towers":
    from civic_jax.backbones.features import Towers

    return Towers(values.owlvit or Towers.owlvit, values.dinov2 or Towers.dinov2)

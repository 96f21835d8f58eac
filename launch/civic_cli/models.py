"""The flags that choose the models, shared by the commands that run the detector."""

from typing import TYPE_CHECKING

from absl import flags

if TYPE_CHECKING:
    from civic_jax.backbones.cache import Backbone, FeatureCache
    from civic_jax.backbones.features import Towers

_TOWERS = ("owlvit", "dinov2", "vgg16")


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "checkpoint",
        [],
        "A training --workdir or a weights file; it replaces the shipped model of its role.",
        flag_values=values,
    )
    for tower in _TOWERS:
        flags.DEFINE_string(
            tower, None, "A folder with this model's files, instead of the Hub.", flag_values=values
        )


def feature_cache(
    values: flags.FlagValues, features: "Backbone", folder: str | None = None
) -> "FeatureCache":
    """The one in `folder`, which is by default --data_dir."""
    from etils import epath

    from civic_jax.backbones.cache import FeatureCache

    return FeatureCache(epath.Path(folder or values.data_dir, "features"), features, towers(values))


def towers(values: flags.FlagValues) -> "Towers":
    from civic_jax.backbones.features import Towers

    return Towers(**{name: getattr(values, name) for name in _TOWERS if getattr(values, name)})

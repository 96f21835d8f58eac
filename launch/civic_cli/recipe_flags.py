"""Flags of `civic train` that several models share."""

from typing import TYPE_CHECKING, Any

from absl import flags

from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax.backbones.regions import RegionConfig

_SCHEDULE = ("steps", "epochs", "batch_size", "optimizer", "learning_rate", "seed")


def define_flags(values: flags.FlagValues) -> None:
    on: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_integer("epochs", None, "Instead of --steps; not owl_heads.", lower_bound=1, **on)
    flags.DEFINE_enum("optimizer", "adamw", ["adamw", "sgd"], "Not for owl_heads.", **on)
    for name, default, least, meaning in (
        (
            "vgg16_size",
            320,
            32,
            "VGG-16's input size, a multiple of 16; MotifNet's authors use 592.",
        ),
        (
            "region_channels",
            128,
            0,
            "Channels before RoIAlign; 0 keeps VGG-16's, and its fc6 and fc7.",
        ),
        ("region_width", 512, 2, "The width of the two layers after RoIAlign; VGG-16's is 4096."),
    ):
        flags.DEFINE_integer(name, default, meaning, lower_bound=least, **on)


def given(values: flags.FlagValues, *names: str) -> dict[str, Any]:
    """The schedule's flags and `names`, where they are set. --steps overrides a recipe's epochs."""
    chosen = {name: values[name].value for name in (*_SCHEDULE, *names)}
    chosen["epochs"] = None if values.steps else values.epochs
    return {name: value for name, value in chosen.items() if value is not None}


def regions(values: flags.FlagValues) -> "RegionConfig":
    from civic_jax.backbones.regions import RegionConfig
    from civic_jax.backbones.vgg import STRIDE, VggConfig

    if values.vgg16_size % STRIDE:
        raise UserError(f"--vgg16_size must be a multiple of {STRIDE}")
    return RegionConfig(VggConfig(values.vgg16_size), values.region_channels, values.region_width)

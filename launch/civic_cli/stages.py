"""The flags of adaptation's stages, shared by `adapt` and `reproduce`. Defaults are the paper's."""

from typing import TYPE_CHECKING

from absl import flags

if TYPE_CHECKING:
    from civic_jax.relations.adversarial import AdversarialConfig
    from civic_jax.relations.finetuning import FinetuningConfig


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_enum(
        "finetune_loss",
        "every",
        ["every", "any"],
        "Raise every predicate of a pair in the relation set (equation 10), or any of them.",
        flag_values=values,
    )
    for name, default, least, meaning in (
        ("rounds", 12, 1, "Adversarial rounds of 150 discriminator and 50 model steps."),
        ("discriminator_width", 4096, 1, "The width of the discriminator's two hidden layers."),
        ("epochs", 6, 1, "Fine-tuning passes over the detected pairs."),
        ("batch_size", 128, 2, "Object pairs in a step."),
    ):
        flags.DEFINE_integer(name, default, meaning, lower_bound=least, flag_values=values)


def adversarial(values: flags.FlagValues) -> "AdversarialConfig":
    from civic_jax.relations.adversarial import AdversarialConfig

    return AdversarialConfig(values.rounds, discriminator_width=values.discriminator_width)


def finetuning(values: flags.FlagValues) -> "FinetuningConfig":
    from civic_jax.relations.finetuning import FinetuningConfig

    return FinetuningConfig(values.epochs, any_predicate=values.finetune_loss == "any")

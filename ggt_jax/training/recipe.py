"""How a road model is trained, apart from the model's own size."""

import dataclasses

OPTIMIZERS = ("adam", "muon")
DAMAGES = ("none", "gaps", "segmenter")
SCHEDULES = ("constant", "linear")


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's (appendix A.2), with a short warm-up.

    Attributes:
      weight_decay: an L2 penalty under Adam, as in the paper; decoupled under Muon.
      schedule: "linear" holds the rate for half of the steps, then takes it to zero.
      augment: flip and rotate the tiles.
      damage: "gaps" spoils half of the tiles as `ggt evaluate --damaged` does. "segmenter" draws
        windows with roads of any width and a segmenter's flaws, always flipped and rotated.
      errors_share: the share of a batch that is real segmenter output, where some is given.
      validation_tiles: how many tiles each validation decodes.
    """

    batch_size: int = 64
    optimizer: str = "adam"
    learning_rate: float = 3e-4
    weight_decay: float = 1e-5
    warmup_steps: int = 100
    schedule: str = "constant"
    augment: bool = False
    damage: str = "none"
    errors_share: float = 0.5
    validation_tiles: int = 1024

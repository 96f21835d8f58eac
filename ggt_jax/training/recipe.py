"""How a road model is trained, apart from the model's own size."""

import dataclasses

OPTIMIZERS = ("adam", "muon")
SCHEDULES = ("constant", "linear")


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's (appendix A.2), with a short warm-up.

    Attributes:
      weight_decay: an L2 penalty under Adam, as in the paper; decoupled under Muon.
      schedule: "linear" holds the rate for half of the steps, then takes it to zero.
      augment: flip and rotate the tiles.
      damage: draw roads at any width, with a segmenter's flaws.
      validation_tiles: how many tiles each validation decodes.
    """

    batch_size: int = 64
    optimizer: str = "adam"
    learning_rate: float = 3e-4
    weight_decay: float = 1e-5
    warmup_steps: int = 100
    schedule: str = "constant"
    augment: bool = False
    damage: bool = False
    validation_tiles: int = 1024

"""How a map is cut into tiles, and the named presets."""

import dataclasses

IMAGE_SIZE = 64
METRES_PER_DEGREE = 111_320.0


@dataclasses.dataclass(frozen=True)
class TileSpec:
    """The settings of appendix A.1. Lengths are in `unit`.

    Attributes:
      unit: "degree" or "metre".
      translations: tiles start every `size / translations` along each axis.
      merge_distance: nodes closer than this become one.
      straight_degrees: a node of degree 2 that turns less than this is removed.
      simplify_tolerance: Douglas-Peucker tolerance applied to whole roads before cutting.
      margin: the ground along each side that a model sees but does not decode.
    """

    size: float
    unit: str
    translations: int
    merge_distance: float
    straight_degrees: float
    min_nodes: int
    max_nodes: int
    max_edges: int
    simplify_tolerance: float = 0.0
    margin: float = 0.0

    def __post_init__(self) -> None:
        if self.max_edges > 2 * self.max_nodes:
            raise ValueError("max_edges may be at most twice max_nodes")

    @property
    def stride(self) -> float:
        return self.size / self.translations

    @property
    def metres(self) -> float:
        """The tile's side on the ground; north to south for tiles in degrees."""
        return self.size * (METRES_PER_DEGREE if self.unit == "degree" else 1.0)

    @property
    def zoom(self) -> float:
        """How many times wider the tile is than the part that is decoded."""
        return self.size / (self.size - 2 * self.margin)

    @property
    def decoded_metres(self) -> float:
        return self.metres / self.zoom

    @property
    def decoded_nodes(self) -> int:
        return round(self.max_nodes / self.zoom**2)


_PAPER = TileSpec(
    size=0.001,
    unit="degree",
    translations=4,
    merge_distance=0.00005,
    straight_degrees=15,
    min_nodes=5,
    max_nodes=9,
    max_edges=15,
)
PRESETS = {
    "paper": _PAPER,
    "released": dataclasses.replace(_PAPER, merge_distance=0.0002),
    "metric": TileSpec(
        size=256.0,
        unit="metre",
        translations=2,
        merge_distance=4.0,
        straight_degrees=2,
        min_nodes=2,
        max_nodes=192,
        max_edges=256,
        simplify_tolerance=1.2,
        margin=64.0,
    ),
}

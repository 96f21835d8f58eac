"""The `road_tiles` TFDS dataset. Importing this package registers it with TFDS."""

from road_tiles.builder import RoadTiles, RoadTilesConfig, make_config
from road_tiles.loading import open_tiles

__all__ = ["RoadTiles", "RoadTilesConfig", "make_config", "open_tiles"]

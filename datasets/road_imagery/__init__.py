"""The `road_imagery` TFDS dataset. Importing this package registers it with TFDS."""

from road_imagery.builder import RoadImagery, RoadImageryConfig, make_config
from road_imagery.loading import open_imagery

__all__ = ["RoadImagery", "RoadImageryConfig", "make_config", "open_imagery"]

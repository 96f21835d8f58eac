"""Photos seen through the segmenter, so that they can be traced as a mask is."""

from collections.abc import Callable, Sequence

import numpy as np
from rasterio.windows import Window

from ggt_jax.extraction.blockwise import Blockwise
from ggt_jax.extraction.mosaic import Layer, Mosaic, grown

Segment = Callable[[np.ndarray], np.ndarray]
_BLOCK_PIXELS, _MARGIN = 768, 64


class SegmentedMosaic(Mosaic):
    """A mosaic of photos that reads as road probabilities."""

    def __init__(
        self,
        photos: Sequence[Layer],
        metres_per_pixel: float,
        resolution: float | None,
        segment: Segment,
    ) -> None:
        super().__init__(photos, metres_per_pixel, resolution)
        self._segment = segment
        blocks = self.blocks(_BLOCK_PIXELS)
        self._roads = Blockwise(blocks, map(self._find_roads, blocks))

    def read(self, window: Window) -> np.ndarray:
        return self._roads.read(window)

    def _find_roads(self, block: Window) -> np.ndarray:
        *colours, has_data = super().read(grown(block, _MARGIN))
        inner = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        if not has_data[inner].any():
            return has_data[inner]
        return (self._segment(np.dstack(colours)) * has_data)[inner]

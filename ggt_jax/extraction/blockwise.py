"""An image too large to hold, made a block at a time and read by windows."""

from collections.abc import Iterator, Sequence

import numpy as np
from rasterio.windows import Window

from ggt_jax.extraction.mosaic import paste

_SPARE_ROWS = 2


class Blockwise:
    """Values in [0, 1]. Windows that overlap agree exactly, so what is traced has no seams.

    `images` yields those of `blocks`, which are squares of one size, row by row. Read in that
    order too: only the last few rows are kept, at a byte for each pixel.
    """

    def __init__(self, blocks: Sequence[Window], images: Iterator[np.ndarray]) -> None:
        self._size = blocks[0].width
        places = [(block.row_off // self._size, block.col_off // self._size) for block in blocks]
        self._places, self._coming = set(places), zip(places, images, strict=True)
        self._kept: dict[tuple[int, int], np.ndarray] = {}

    def read(self, window: Window) -> np.ndarray:
        image, size = np.zeros((window.height, window.width), np.uint8), self._size
        rows, columns = (range(low // size, -(-high // size)) for low, high in window.toranges())
        for place in [place for place in self._kept if place[0] < rows.start - _SPARE_ROWS]:
            del self._kept[place]
        for row, column in self._places & {(row, column) for row in rows for column in columns}:
            while (row, column) not in self._kept:
                place, values = next(self._coming)
                self._kept[place] = (255 * values.clip(0, 1) + 0.5).astype(np.uint8)
            at = (column * size - window.col_off, row * size - window.row_off)
            paste(self._kept[row, column], image, *at)
        return image / np.float32(255)

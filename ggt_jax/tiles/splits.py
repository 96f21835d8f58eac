"""Banded splits (figure 5): test and validation are crosses, and no two splits share ground."""

import dataclasses

import numpy as np

from streetgraph.splits import SPLITS

_TEST_CENTRE = (0.3, 0.4)
_VALIDATION_CENTRE = (0.6, 0.7)
_BAND_SHARE = 0.05
# The extent leaves out this share of the road at each side: extracts keep whole ways, and one
# long way would otherwise push the bands out of town.
_OUTLYING_SHARE = 0.01
DROPPED = -1


@dataclasses.dataclass(frozen=True)
class Bands:
    """Where a region's splits lie. Crosses are [axis, (first, last)] inclusive tile indices."""

    test: np.ndarray
    validation: np.ndarray
    translations: int

    def split_of(self, cells: np.ndarray) -> np.ndarray:
        """For [count, 2] tile indices, the index into `SPLITS`, or `DROPPED`."""
        overlap = self.translations - 1
        return np.select(
            [
                _near(self.test, cells, 0),
                _near(self.test, cells, overlap),
                _near(self.validation, cells, 0),
                _near(self.validation, cells, overlap),
            ],
            [SPLITS.index("test"), DROPPED, SPLITS.index("validation"), DROPPED],
            SPLITS.index("train"),
        )


def place_bands(segments: np.ndarray, translations: int) -> Bands:
    """Bands relative to the extent of `segments`, whose unit is the tile stride."""
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    shares = [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE]
    low, high = np.quantile(
        segments.reshape(-1, 2), shares, axis=0, weights=lengths.repeat(2), method="inverted_cdf"
    )
    width = np.maximum(1, np.round(_BAND_SHARE * (high - low)))

    def cross(centre: tuple[float, float]) -> np.ndarray:
        first = np.round(low + np.array(centre) * (high - low) - (translations + width - 1) / 2)
        return np.stack([first, first + width - 1], axis=1).astype(np.int64)

    return Bands(cross(_TEST_CENTRE), cross(_VALIDATION_CENTRE), translations)


def _near(cross: np.ndarray, cells: np.ndarray, margin: int) -> np.ndarray:
    return ((cells >= cross[:, 0] - margin) & (cells <= cross[:, 1] + margin)).any(axis=1)

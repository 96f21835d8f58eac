"""Splits that never share a photo, a near-duplicate or a road section."""

import collections
import re
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
import scipy.fft
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.photos.reading import open_photo
from streetgraph.errors import UserError
from streetgraph.splits import SPLITS

# The section code in the file names of Brazil's highway surveys, such as RS_386_386RS124739.
ROAD_SECTION = r"[A-Z]{2}_\d{3}_\d{3}[A-Z]{2}\d{6}"
_SHARES = np.array([0.65, 0.15, 0.2])
_HASH_SIDE = 8
_MOST_DIFFERING_BITS = 8


def split_photos(
    photos: Sequence[LabelledPhoto], group_by: str = ROAD_SECTION
) -> dict[str, list[LabelledPhoto]]:
    """Splits each source and class alike. Names with the same match of `group_by` stay together."""
    try:
        matches = [re.search(group_by, photo.name) for photo in photos]
    except re.error as error:
        raise UserError(f"--group_by is not a regular expression: {error}") from error
    counts = collections.Counter(label for photo in photos for label in photo.present)
    splits = assign_splits(
        names=[photo.name for photo in photos],
        photos=[photo.photo for photo in photos],
        keys=[match[0] if match else "" for match in matches],
        strata=[
            (photo.source, min(sorted(photo.present), key=counts.__getitem__, default=""))
            for photo in photos
        ],
    )
    pairs = list(zip(photos, splits, strict=True))
    return {name: [photo for photo, split in pairs if split == name] for name in SPLITS}


def assign_splits(
    names: Sequence[str], photos: Sequence[bytes], keys: Sequence[str], strata: Sequence[Hashable]
) -> list[str]:
    """Each item's split. Items that share a key, or whose photos look alike, share a split."""
    groups = _look_alikes(photos)
    first_with_key: dict[str, int] = {}
    for index, key in enumerate(keys):
        groups.merge(index, first_with_key.setdefault(key, index) if key else index)
    by_stratum = collections.defaultdict(list)
    for group in map(sorted, groups.subsets()):
        commonest = collections.Counter(strata[index] for index in group).most_common(1)[0][0]
        by_stratum[commonest].append(group)
    splits = [""] * len(names)
    for members in by_stratum.values():
        members.sort(key=lambda group: (-len(group), zlib.crc32(_bytes(names[group[0]]))))
        for group, split in zip(members, _fill(list(map(len, members))), strict=True):
            for index in group:
                splits[index] = split
    return splits


def keep_together(splits: Sequence[str], photos: Sequence[bytes]) -> list[str]:
    """A source's own splits, with photos that look alike moved to the earliest of theirs."""
    groups = _look_alikes(photos)
    return [
        min((splits[other] for other in groups.subset(index)), key=SPLITS.index)
        for index in range(len(splits))
    ]


def _look_alikes(photos: Sequence[bytes]) -> DisjointSet:
    groups = DisjointSet(range(len(photos)))
    for first, second in near_duplicates(photos):
        groups.merge(first, second)
    return groups


def _bytes(name: str) -> bytes:
    return name.encode(errors="replace")


def _fill(sizes: Sequence[int]) -> Iterator[str]:
    """Gives each group, largest first, to the split that is furthest below its share so far."""
    filled = np.zeros(len(SPLITS))
    for size in sizes:
        chosen = int(np.argmin((filled + size / 2) / _SHARES))
        filled[chosen] += size
        yield SPLITS[chosen]


def near_duplicates(photos: Sequence[bytes]) -> Iterable[tuple[int, int]]:
    """Pairs of photos that are the same but for size, compression, brightness or a mirroring."""
    present = [index for index, photo in enumerate(photos) if photo]
    hashes = np.array([_perceptual_hashes(photos[index]) for index in present])
    for place in range(1, len(present)):
        differing = np.bitwise_count(hashes[:place] ^ hashes[place, 0]).min(axis=1)
        for earlier in np.flatnonzero(differing <= _MOST_DIFFERING_BITS):
            yield present[earlier], present[place]


def _perceptual_hashes(photo: bytes) -> np.ndarray:
    """64 signs of the lowest frequencies, for the photo and for its mirror image."""
    small = open_photo(photo, 128).image.convert("L").resize((32, 32), Image.Resampling.LANCZOS)
    grey = np.asarray(small, np.float32)
    spectra = scipy.fft.dctn([grey, grey[:, ::-1]], axes=(1, 2))[:, :_HASH_SIDE, :_HASH_SIDE]
    spectra = spectra.reshape(2, -1)
    return np.packbits(spectra > np.median(spectra, axis=1, keepdims=True)).view(np.uint64)

"""Proposes the few pairs of pictures that are worth verifying, without comparing all pairs.

An LSH forest finds each keypoint's nearest neighbours: the codes are sorted by random samples of
their bits, and each is compared with those next to it. Neighbours then vote for their pictures.
"""

import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_derm.data.copies.keypoints import FLIP
from edge_derm.system import progress
from edge_derm.system.parallel import threaded_map

_TREES = 64
_WINDOW = 4
_KEY_BITS = 32
_MOST_DIFFERING_BITS = 38
_NEIGHBOURS = 8
_CANDIDATES = 6
_PICTURES_PER_BATCH = 1000
# Few enough to stay in the processor's cache.
_KEYPOINTS_PER_BATCH = 2**16
# A neighbour is one integer that sorts by distance: differing bits, keypoint, and whether flipped.
_NO_NEIGHBOUR = np.iinfo(np.int64).max

Integers = NDArray[np.int64]


class CandidatePair(NamedTuple):
    first: int
    second: int
    flipped: bool
    rotation: int
    """From the first picture, flipped if need be, to the second, in 256ths of a turn."""


def _sort_keys(words: NDArray[np.uint64], tree: int) -> NDArray[np.uint64]:
    """For each code, a sample of its bits, its index, and whether it was flipped for the sample.

    Codes are flipped so that one bit that a flip changes is 0. Mirror images then sort together.
    """
    # Unlike a Generator's methods, a bit generator's stream is the same in every NumPy version.
    draws = np.random.PCG64(tree).random_raw(64) >> np.uint64(40)
    # Earlier bits are more stable, so they are drawn more often.
    bits = np.argsort(draws.astype(np.int64) * (16 + np.arange(64)), kind="stable").tolist()
    pivot = next(bit for bit in bits if int(FLIP[0]) >> bit & 1)
    bits.remove(pivot)
    places = np.zeros(64, np.uint64)
    places[bits[:_KEY_BITS]] = [1 << (63 - place) for place in range(_KEY_BITS)]
    byte_bits = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.uint64)
    tables = [byte_bits @ weights for weights in places.reshape(8, 8)]

    keys = np.arange(0, 2 * len(words), 2, dtype=np.uint64)
    for start in range(0, len(words), _KEYPOINTS_PER_BATCH):
        batch, own = (each[start : start + _KEYPOINTS_PER_BATCH] for each in (words, keys))
        flipped = batch >> np.uint64(pivot) & np.uint64(1)
        own |= flipped
        columns = (batch ^ flipped * FLIP[0]).view(np.uint8).reshape(-1, 8).T
        for column, table in zip(columns, tables, strict=True):
            own |= table.take(column)
    return keys


def _neighbours_in_order(
    keys: NDArray[np.uint64], codes: NDArray[np.uint64], picture_of: NDArray[np.int32]
) -> Iterator[tuple[Integers, Integers]]:
    """The near codes among those that sort next to each other, and where each is to be noted."""
    order = keys.astype(np.uint32)
    point, flipped = (order >> 1).astype(np.int64), order & 1
    lows, highs = codes.take(point, axis=0).T ^ flipped * FLIP[:, None]
    for step in range(1, _WINDOW + 1):
        distances = np.bitwise_count(lows[step:] ^ lows[:-step])
        distances += np.bitwise_count(highs[step:] ^ highs[:-step])
        near = np.flatnonzero(distances <= _MOST_DIFFERING_BITS)
        near = near[picture_of[point[near]] != picture_of[point[near + step]]]
        ends = point[near], point[near + step]
        rest = distances[near].astype(np.int64) << 32 | flipped[near] ^ flipped[near + step]
        for own, other in (ends, ends[::-1]):
            yield own * _NEIGHBOURS + picture_of[other] % _NEIGHBOURS, rest | other << 1


def _nearest_neighbours(codes: NDArray[np.uint64], picture_of: NDArray[np.int32]) -> Integers:
    """For each keypoint, its nearest neighbour in each of a few interleaved sets of pictures."""
    codes = np.ascontiguousarray(codes)
    nearest, writing = np.full(len(codes) * _NEIGHBOURS, _NO_NEIGHBOUR), threading.Lock()

    def search(tree: int) -> None:
        keys = _sort_keys(codes[:, 0], tree)
        keys.sort()
        for start in range(0, len(keys), _KEYPOINTS_PER_BATCH):
            batch = keys[start : start + _KEYPOINTS_PER_BATCH + _WINDOW]
            for slots, neighbours in _neighbours_in_order(batch, codes, picture_of):
                with writing:  # A minimum is the same in whatever order the threads come.
                    np.minimum.at(nearest, slots, neighbours)

    list(progress.track(threaded_map(search, range(_TREES)), "Finding copies", _TREES))
    return nearest.reshape(-1, _NEIGHBOURS)


def are_aligned(
    first: NDArray[np.integer], second: NDArray[np.integer], tolerance: int = 20
) -> NDArray[np.bool_]:
    """Whether angles, in 256ths of a turn, are nearly the same."""
    return (first - second + tolerance).astype(np.uint8) <= 2 * tolerance


def _vote(
    points: NDArray[np.void], picture_of: NDArray[np.int32], nearest: Integers, rows: slice
) -> Iterator[CandidatePair]:
    """The pictures in which most neighbours of these keypoints agree on a rotation."""
    own, slot = np.nonzero(nearest[rows] != _NO_NEIGHBOUR)
    own += rows.start
    other, flipped = nearest[own, slot] % 2**32 >> 1, nearest[own, slot] & 1
    pair = picture_of[own].astype(np.int64) << 32 | picture_of[other] << 1 | flipped
    order = np.argsort(pair, kind="stable")
    own, other, flipped, pair = own[order], other[order], flipped[order], pair[order]

    sign = 1 - 2 * flipped
    rotation = (points["angle"][other] - sign * points["angle"][own]) % 256
    here, there = (points["position"][each].astype(np.float64) for each in (own, other))
    here, there = here[:, 0] + 1j * sign * here[:, 1], there[:, 0] + 1j * there[:, 1]
    support = np.zeros(len(pair), np.int64)
    for step in range(1, 5):
        a = np.flatnonzero(pair[step:] == pair[:-step])
        b = a + step
        # The line between two keypoints must turn as the keypoints themselves do.
        line, image = here[b] - here[a], there[b] - there[a]
        turn = np.rint(np.angle(image * line.conj()) * 128 / np.pi).astype(np.int64)
        agree = are_aligned(rotation[a], rotation[b]) & are_aligned(turn, rotation[a])
        agree &= (abs(line) > 8) & (abs(image) < 3 * abs(line)) & (abs(line) < 3 * abs(image))
        support[a[agree]] += 1
        support[b[agree]] += 1

    voters = np.flatnonzero(support)
    voters = voters[np.lexsort((-support[voters], pair[voters]))]
    _, starts, votes = np.unique(pair[voters], return_index=True, return_counts=True)
    best = voters[starts]
    best = best[np.lexsort((-votes, picture_of[own[best]]))]
    first = picture_of[own[best]]
    best = best[np.arange(len(best)) - np.searchsorted(first, first) < _CANDIDATES]
    columns = picture_of[own[best]], picture_of[other[best]], flipped[best] == 1, rotation[best]
    return map(CandidatePair, *(column.tolist() for column in columns))


def shortlist(keypoints: Sequence[NDArray[np.void]]) -> list[CandidatePair]:
    """At most a few candidates for each picture, given each picture's keypoints."""
    counts = [len(points) for points in keypoints]
    if not sum(counts):
        return []
    points = np.concatenate(keypoints)
    picture_of = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    nearest = _nearest_neighbours(points["code"], picture_of)
    starts = np.cumsum([0, *counts])[:-1:_PICTURES_PER_BATCH].tolist()
    batches = map(slice, starts, [*starts[1:], len(points)])
    unique: dict[tuple[int, int, bool], CandidatePair] = {}
    for found in threaded_map(lambda rows: list(_vote(points, picture_of, nearest, rows)), batches):
        for each in found:
            unique.setdefault((min(each[:2]), max(each[:2]), each.flipped), each)
    return list(unique.values())

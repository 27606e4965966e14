"""Yes/no columns packed 64 cases to a word, and the weight of the cases that two of them share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from descant.jit import in_threads, kernel
from descant.panel import Array, Panel

_CHUNK_CELLS = 1 << 19
_TILE = 16


def pack(panel: Panel, flags: Callable[[Panel], Array]) -> Array:
    """(members, words) from a function that gives (members, cases) flags for any few members."""
    n_bytes = -(-panel.n_cases // 8)
    packed = np.zeros((panel.n_members, -(-n_bytes // 8) * 8), np.uint8)
    step = max(1, _CHUNK_CELLS // panel.n_cases)

    def work(part: slice) -> None:
        for start in range(part.start, part.stop, step):
            members = np.arange(start, min(start + step, part.stop))
            packed[members, :n_bytes] = np.packbits(flags(panel.select(members)), axis=1)

    in_threads(work, panel.n_members, panel.n_members * panel.n_cases // 8)
    return packed.view(np.uint64)


def right_bits(panel: Panel) -> Array:
    """Where each member gave the true class."""
    truth = panel.y
    return pack(panel, lambda members: members.labels() == truth)


def unpack(bits: Array, n_cases: int) -> Array:
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=n_cases).view(bool)


def totals(bits: Array, weights: Array | None) -> Array:
    """The weight of each row's cases."""
    if weights is None:
        return np.bitwise_count(bits).sum(axis=1, dtype=float)
    return np.array([weights @ unpack(row, len(weights)) for row in bits])


def overlaps(left: Array, right: Array, weights: Array | None) -> Array:
    """The weight of the cases that are set in both, for each row of `left` and of `right`."""
    shared = np.zeros((len(left), len(right)))
    if weights is not None:
        for word in range(0, left.shape[1], 64):
            mass = weights[64 * word : 64 * (word + 64)]
            first, second = (unpack(bits[:, word : word + 64], len(mass)) for bits in (left, right))
            shared += (first * mass) @ second.T
        return shared
    # Rows of a triangle differ in length, so each thread takes tiles from all over it.
    tiles = np.random.default_rng(0).permutation(np.arange(0, len(left), _TILE))
    symmetric = left is right
    work = left.size * len(right)
    in_threads(lambda part: _count(left, right, tiles[part], symmetric, shared), len(tiles), work)
    return shared


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@kernel
def _count(left: Array, right: Array, tiles: Array, symmetric: bool, shared: Array) -> None:
    for start in tiles:
        for j in range(start if symmetric else 0, len(right)):
            second = right[j]
            for i in range(start, min(start + _TILE, len(left))):
                first, count = left[i], 0
                for word in range(len(first)):
                    count += _popcount(first[word] & second[word])
                shared[i, j] = count
                if symmetric:
                    shared[j, i] = count

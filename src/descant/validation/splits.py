"""Cross-validation splits that respect groups, time and given folds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from descant.aliases import Array
from descant.errors import DescantError, require_range
from descant.panel import Panel

#: More given folds than this are merged, which bounds the time. Chosen by judgement.
_MOST_GIVEN_FOLDS = 10


class Splitter(Protocol):
    """One of scikit-learn's, such as `GroupKFold`."""

    def split(self, X: object, y: object, groups: object) -> Iterable[tuple[Array, Array]]: ...


@dataclass(frozen=True)
class Cases:
    """What splitting reads of a Panel, for rows that have no predictions yet."""

    n_cases: int
    y: Array
    n_classes: int = 0
    groups: Array | None = None
    times: Array | None = None
    folds: Array | None = None
    origins: Array | None = None
    #: A splitter is given these as X.
    features: object = None


@dataclass(frozen=True)
class Splits:
    """Pairs of (training, held-out) positions, and how they were made, in words."""

    pairs: list[tuple[Array, Array]]
    method: str

    @property
    def held_out(self) -> Array:
        """The positions that are held out, in increasing order."""
        return np.sort(np.concatenate([held for _, held in self.pairs]))

    def out_of_fold(self, parts: Sequence[Array]) -> Array:
        """Join what each split gave for its held-out cases, in the order of `held_out`."""
        return np.concatenate(parts)[np.argsort(np.concatenate([held for _, held in self.pairs]))]

    def periods(self, n_cases: int) -> Array | None:
        """If the splits train on the past only, a time for each case in `held_out`."""
        if len(self.pairs) < 2 or len(self.held_out) == n_cases:
            return None
        return self.out_of_fold([np.full(len(held), len(train)) for train, held in self.pairs])

    def among(self, kept: Array) -> "Splits":
        """The splits of just the cases in a mask, which are numbered afresh."""
        place = np.cumsum(kept) - 1
        pairs = [(place[train[kept[train]]], place[held[kept[held]]]) for train, held in self.pairs]
        return Splits([(a, b) for a, b in pairs if len(a) and len(b)], self.method)


#: A number of folds, a splitter, pairs of (training, held-out) positions, or splits that are made.
Folds = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | Splits


def make_splits(
    cases: Panel | Cases, folds: Folds = 5, seed: int = 0, overlapping: bool = False
) -> Splits:
    """Split as a splitter says, or into a number of folds.

    A number splits by time, else by group, else by the given folds, else at random within each
    class. With `overlapping`, a splitter's pairs are taken as they are. Otherwise it may hold a
    case out only once.
    """
    if isinstance(folds, Splits):
        return folds
    if isinstance(folds, int | Integral):
        pairs, how = _numbered(cases, int(folds), seed)
    else:
        pairs = _given(cases, folds, overlapping)
        how = f"by {type(folds).__name__}" if hasattr(folds, "split") else "as given"
        if overlapping and pairs:
            return Splits(pairs, f"{len(pairs)} folds {how}")
    pairs = [(train, held) for train, held in pairs if len(train) and len(held)]
    if not pairs:
        unit = "times" if cases.times is not None else "cases" if cases.groups is None else "groups"
        raise DescantError(f"cross-validation needs at least two distinct {unit} with the truth")
    return Splits(pairs, f"{len(pairs)} folds {how}")


def _numbered(cases: Panel | Cases, count: int, seed: int) -> tuple[list[tuple[Array, Array]], str]:
    require_range("folds", count, 2, 100)
    if cases.times is not None:
        how = "in time order" + ("" if cases.groups is None else ", holding out whole groups")
        if cases.origins is None or not np.ptp(cases.origins):
            return _forward(cases.times, cases.groups, count, seed), how
        return _by_origin(cases, cases.origins, count, seed), how.replace(
            "time order", "order of origin"
        )
    if cases.groups is not None:
        fold, how = _deal_groups(cases.groups, count, seed), "of whole groups"
    elif cases.folds is not None and np.ptp(cases.folds):
        fold, how = np.unique(cases.folds, return_inverse=True)[1] % _MOST_GIVEN_FOLDS, "as given"
    else:
        fold, how = _deal_cases(cases, count, seed), "at random"
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)], how


def _given(cases: Panel | Cases, folds: Folds, overlapping: bool) -> list[tuple[Array, Array]]:
    from sklearn.model_selection import check_cv

    rows = np.arange(cases.n_cases)
    X = rows[:, None] if cases.features is None else cases.features
    try:
        pairs = [(rows[a], rows[b]) for a, b in check_cv(folds).split(X, cases.y, cases.groups)]
    except (ValueError, IndexError) as error:
        raise DescantError(f"these folds cannot split {len(rows):,} cases: {error}") from None
    held = np.concatenate([rows[:0], *(held for _, held in pairs)])
    if not overlapping and len(np.unique(held)) < len(held):
        raise DescantError("the folds hold some rows out twice: use a splitter such as KFold")
    return pairs


def _deal_cases(cases: Panel | Cases, n_folds: int, seed: int) -> Array:
    order = np.random.default_rng(seed).permutation(cases.n_cases)
    if cases.n_classes:
        # Classes go by their first case, so that their names do not matter.
        _, first, inverse = np.unique(cases.y, return_index=True, return_inverse=True)
        order = order[np.argsort(first[inverse][order], kind="stable")]
    fold = np.empty(cases.n_cases, dtype=int)
    fold[order] = np.arange(cases.n_cases) % n_folds
    return fold


def _deal_groups(groups: Array, n_folds: int, seed: int) -> Array:
    """Groups go round the folds from the largest down, which keeps the folds even."""
    _, inverse, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    fold = np.empty(len(sizes), dtype=int)
    fold[order] = np.arange(len(sizes)) % n_folds
    return fold[inverse]


def periods(times: Array, count: int) -> Array:
    """Number the cases by up to `count` periods of about equal size. Equal times stay together."""
    _, inverse, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) <= count:
        return inverse
    middles = sizes.cumsum() - sizes / 2
    return np.unique((middles * count / len(times)).astype(int), return_inverse=True)[1][inverse]


def _by_origin(
    cases: Panel | Cases, origins: Array, n_folds: int, seed: int
) -> list[tuple[Array, Array]]:
    """Each fold trains on the truths that were known at the first origin that it holds out."""
    assert cases.times is not None
    pairs = [
        (past[cases.times[past] < origins[held].min()], held)
        for past, held in _forward(origins, cases.groups, n_folds, seed)
        if len(held)
    ]
    if not any(len(past) for past, _ in pairs):
        raise DescantError(
            "no forecast's truth was known at a later origin, so nothing can be learned in time. "
            "Add more origins, or leave out the truth and take the members' median"
        )
    return pairs


def _forward(
    times: Array, groups: Array | None, n_folds: int, seed: int
) -> list[tuple[Array, Array]]:
    period = periods(times, n_folds + 1)
    pairs = []
    for k in range(1, period.max() + 1):
        past, held = period < k, period == k
        if groups is not None:
            if np.isin(groups[past], groups[held]).mean() > 0.5:
                # The same groups run through time, so each period can hold out only some of them.
                dealt = _deal_groups(groups, n_folds, seed)
                held &= dealt == k % (dealt.max() + 1)
            past &= ~np.isin(groups, groups[held])
        pairs.append((np.flatnonzero(past), np.flatnonzero(held)))
    return pairs

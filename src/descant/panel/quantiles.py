"""Arithmetic on quantiles, which have their levels on the last axis and NaN where there is none."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError, argument, listing

MAX_LEVELS = 1_000
#: Levels are compared to so many decimals, so that 0.15000000000000002 and float32's 0.15 are 0.15.
_DECIMALS = 6
#: A forecast is wild if it is so many times the size of the members' median, or of the smallest
#: forecast at hand. The second catches a wild majority. Both were chosen by judgement.
_WILD, _ABSURD = 1e6, 1e18


def rounded_levels(levels: Array) -> Array:
    return levels.astype(float).round(_DECIMALS)


def checked_levels(given: Sequence[float]) -> tuple[float, ...]:
    """Levels as they were given, if they are distinct and between 0 and 1."""
    try:
        levels = rounded_levels(np.array(given, float))
    except (TypeError, ValueError):
        levels = np.empty(0)
    inside = levels.ndim == 1 and ((levels > 0) & (levels < 1)).all()
    if not (inside and 0 < len(set(levels.tolist())) == len(levels) <= MAX_LEVELS):
        raise DescantError(
            f"{argument('quantiles')} takes up to {MAX_LEVELS:,} distinct levels between 0 and 1, "
            f"such as 0.1, 0.5 and 0.9, not {listing(np.ravel(given).tolist()) or 'none'}"
        )
    return tuple(levels.tolist())


def sorted_levels(given: Sequence[float] | None) -> tuple[float, ...]:
    """An optional argument's levels. Lists of quantiles follow their order, so it must be rising."""
    levels = () if given is None or not len(given) else checked_levels(given)
    if list(levels) != sorted(levels):
        raise DescantError(f"give {argument('quantiles')} from low to high, not {listing(levels)}")
    return levels


def normal_scores(levels: Sequence[float]) -> Array:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def at_levels(values: Array, own: Sequence[float], wanted: Sequence[float]) -> Array:
    """Ordered quantiles at other levels, on straight lines against the levels' normal scores.

    A lone quantile stands for every level.

    >>> at_levels(np.array([8.0, 12.0]), (0.25, 0.75), (0.5, 0.975)).round(2).tolist()
    [10.0, 15.81]
    """
    if len(own) == 1 or set(wanted) <= set(own):
        return values[..., np.searchsorted(own, wanted).clip(max=len(own) - 1)]
    known, scores = normal_scores(own), normal_scores(wanted)
    left = (np.searchsorted(known, scores) - 1).clip(0, len(own) - 2)
    share = (scores - known[left]) / (known[left + 1] - known[left])
    low, high = values[..., left], values[..., left + 1]
    return np.where(share == 1, high, low + share * (high - low))


def centre(values: Array, levels: Sequence[float]) -> Array:
    """The quantile at level 0.5."""
    return at_levels(values, levels, (0.5,))[..., 0]


def completed(rows: Array, own: Sequence[float], wanted: Sequence[float]) -> Array:
    """(forecasts, wanted levels), in order, from forecasts that may cross and lack some levels.

    Crossed quantiles are sorted (Chernozhukov et al. 2010). One quantile says nothing of another
    level, so such a forecast is absent.
    """
    rows = np.where(np.isfinite(rows), rows, np.nan).clip(-1e100, 1e100)
    given, result = ~np.isnan(rows), np.full((len(rows), len(wanted)), np.nan)
    patterns, which = np.ones((1, len(own)), bool), np.zeros(len(rows), int)
    if not given.all():
        packed = np.ascontiguousarray(np.packbits(given, axis=1))
        _, first, which = np.unique(
            packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        patterns = given[first]
    order = np.argsort(which, kind="stable")
    for pattern, places in zip(
        patterns, np.split(order, np.bincount(which).cumsum()), strict=False
    ):
        levels = tuple(np.compress(pattern, own).tolist())
        if len(levels) > 1 or levels == tuple(wanted):
            result[places] = at_levels(np.sort(rows[places][:, pattern]), levels, wanted)
    return result


def middle_values(values: Array) -> tuple[Array, Array]:
    """The lower and the upper median, along the first axis, of the members present."""
    ranked = np.sort(np.moveaxis(values, 0, -1))  # The absent sort last.
    count = (~np.isnan(values)).sum(axis=0)[..., None]
    low, high = (np.take_along_axis(ranked, place, -1) for place in ((count - 1) // 2, count // 2))
    return low[..., 0], high[..., 0]


def median_of(values: Array) -> Array:
    """The median of the members present. It is many times faster than `np.nanmedian`."""
    low, high = middle_values(values)
    return low / 2 + high / 2


def wild_forecasts(values: Array) -> Array:
    """(members, cases): true for a forecast, such as 1e30, that is on no scale that others are on."""
    sizes = np.maximum(np.abs(values[..., 0]), np.abs(values[..., -1]))
    smallest = np.fmin.reduce(sizes, axis=None, initial=np.inf)
    return (sizes > _WILD * (1 + middle_values(sizes)[0])) | (sizes > _ABSURD * (1 + smallest))


def pinball_losses(levels: Array, truth: Array, quantiles: Array) -> Array:
    """Each case's pinball loss, as a mean over the levels."""
    misses = truth[..., None] - quantiles
    return (misses @ levels - np.minimum(misses, 0) @ np.ones(len(levels))) / len(levels)

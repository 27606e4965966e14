"""Fixed rules on members' quantiles, and keeping quantiles within the truth's bounds."""

import math
from typing import ClassVar, Literal

import numpy as np

from descant.aliases import Array
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError
from descant.fusion.fitted import Floats, Fusion, accept, equal_weights
from descant.jit import kernel
from descant.panel import Panel
from descant.panel.quantiles import at_levels, median_of, normal_scores
from descant.parallel.threads import in_threads

FixedRule = Literal["mean", "median", "linear_pool"]
#: Fewer truths than this may all be positive by chance. Chosen by judgement.
FEWEST_FOR_BOUNDS = 5
_BISECTIONS = 44


def range_counts(truth: Array) -> Array:
    """(cases, 4), whose sums count the truths, and those that are below 0, above 1 and fractions."""
    return np.column_stack([truth == truth, truth < 0, truth > 1, truth % 1 > 0]).astype(float)


def within_bounds(output: Array, values: Array, levels: tuple[float, ...], counts: Array) -> Array:
    return np.sort(output).clip(*bounds_of(values, levels, counts))


def bounds_of(values: Array, levels: tuple[float, ...], counts: Array) -> tuple[Array, Array]:
    """Each case's bounds, as columns: 0 if no truth has been negative, and 1 if they are shares.

    A bound gives way where the members agree that this case is beyond it.
    """
    n_truths, negative, large, fractions = counts.T
    quartiles = median_of(at_levels(values, levels, (0.25, 0.75)))
    floor = (n_truths >= FEWEST_FOR_BOUNDS) & (negative < 0.5)
    ceiling = floor & (large < 0.5) & (fractions > 0.5) & (quartiles[:, 0] <= 1)
    low = np.where(floor & (quartiles[:, 1] >= 0), 0, -np.inf)
    high = np.where(ceiling, 1, np.inf)
    # Widening an interval never takes it past a round limit that every member keeps to.
    low[np.fmin.reduce(values[..., 0]) >= 0] = 0
    highest = np.fmax.reduce(values[..., -1])
    for limit in (100, 1):
        high[(low == 0) & (highest <= limit) & (high > limit)] = limit
    return low[:, None], high[:, None]


class QuantileFusion(Fusion):
    """What the forms for quantiles share."""

    #: The sums of `range_counts` over the truths that it was fitted on.
    counts: Floats

    def _bounded(self, output: Array, block: Panel) -> Array:
        return within_bounds(output, block.values, block.levels, self.counts)


class QuantileRule(QuantileFusion):
    """The mean or median of each level's quantiles, or the quantiles of the mean distribution."""

    form: ClassVar[str] = "quantile_rule"
    rule: FixedRule

    def _combine(self, block: Panel) -> Array:
        return self._bounded(by_fixed_rule(self.rule, block.values, block.levels), block)


def by_fixed_rule(rule: str, values: Array, levels: tuple[float, ...]) -> Array:
    """(cases, levels), from (members, cases, levels). It is NaN where no member answered."""
    if rule == "median":
        return median_of(values)
    count = np.count_nonzero(~np.isnan(values[..., 0]), axis=0)[:, None]
    if rule == "mean":
        return np.nansum(values, axis=0) / np.where(count, count, np.nan)
    if len(levels) < 2:
        raise DescantError("linear_pool needs two levels or more, to have a distribution to pool")
    by_case, output = np.ascontiguousarray(values.swapaxes(0, 1)), np.empty(values.shape[1:])
    scores, targets = normal_scores(levels), np.array(levels)
    in_threads(
        lambda part: _pool(by_case[part], scores, targets, output[part]),
        len(output),
        100 * values.size,
    )
    return output


@kernel
def _pool(values: Array, scores: Array, levels: Array, output: Array) -> None:
    """A member's distribution is linear in the normal scores between its quantiles, and beyond them."""
    for case in range(len(values)):
        for k in range(len(levels)):
            low, high, count = np.inf, -np.inf, 0
            for own in values[case]:
                if own[k] == own[k]:
                    low, high, count = min(low, own[k]), max(high, own[k]), count + 1
            for step in range(_BISECTIONS if count else 0):
                middle, total = (low + high) / 2 if step else low, 0.0
                for own in values[case]:
                    if own[k] == own[k]:
                        j = min(
                            max(int(np.searchsorted(own, middle, side="right")) - 1, 0),
                            len(own) - 2,
                        )
                        if own[j + 1] > own[j]:
                            share = (middle - own[j]) / (own[j + 1] - own[j])
                            score = scores[j] + share * (scores[j + 1] - scores[j])
                            total += math.erfc(-score / math.sqrt(2)) / 2
                        else:
                            total += middle >= own[j]
                low, high = (low, middle) if total >= count * levels[k] else (middle, high)
            output[case, k] = high if count else np.nan


def fitted_counts(panel: Panel) -> Array:
    return np.zeros(4) if panel.truth is None else range_counts(panel.truth).sum(axis=0)


def quantile_rule(panel: Panel, rule: FixedRule) -> QuantileRule:
    return QuantileRule(
        members=panel.members,
        weights=equal_weights(panel),
        prior=panel.prior(),
        counts=fitted_counts(panel),
        rule=rule,
    )


@with_shared_parameters()
def linear_pool(panel: Panel) -> Fusion:
    """The quantiles of the mean of the members' distributions (Stone 1961).

    It is wider than the mean of their quantiles wherever the members disagree. Each distribution is
    rebuilt from its quantiles, with normal tails.

    Parameters
    ----------
    {panel}

    Returns
    -------
    Fusion
        The fitted combiner.

    Examples
    --------
    >>> panel = Panel.from_arrays([[[1, 2, 3]], [[11, 12, 13]]], quantiles=[0.1, 0.5, 0.9])
    >>> linear_pool(panel).apply(panel).round(1).tolist()
    [[1.3, 7.0, 12.7]]
    """
    accept("linear_pool", panel)
    return quantile_rule(panel, "linear_pool")

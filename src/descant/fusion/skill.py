"""The steps of the default rule for quantiles, which offline and live blends share.

Members are weighted by skill in four ways, these candidates are weighted by their own skill, and the
result is stretched to fit. Each step has terms, which a case gives once its truth is known, and a use
for their sums.
"""

from typing import NamedTuple

import numpy as np

from descant.aliases import Array
from descant.panel.quantiles import at_levels, centre, median_of, pinball_losses

# These constants were chosen on three seasons of the US influenza and COVID-19 hubs.
#: A candidate clips each quantile to so many median absolute deviations from the members' median, and
#: weighs a member by its loss over the median's, to this power.
_DEVIATIONS, _POWERS = (1.25, 6), (-6, -16)
N_CANDIDATES = len(_DEVIATIONS) * len(_POWERS)
#: The same power for a candidate's own weight, and for a rule that is between the candidates.
_CANDIDATE_POWER, MIDDLE_POWER = -30, -10
#: A case counts by the width of its forecasts to this power. At 0 the largest series would decide
#: alone, and at -1 all would count alike.
_WIDTH_POWER = -0.7
#: Until it has a record, a member is taken to lose so much more than the median does.
NEWCOMER = 1.1
#: What is assumed counts for so many cases.
_PRIOR_CASES = 30
#: The n-th truth counts n to this power: for skill, and for the stretch, which must follow faster.
#: So the memory grows with the history, whatever the unit of time.
SKILL_RECENCY, STRETCH_RECENCY = 1, 6
#: A quantile's stretch also follows its mirror image's misses, by this share.
_MIRRORED = 0.25
#: Misses on one side mark a turn of the series, and pass. An excess on both sides marks a wrong width,
#: so beyond a slight one it counts so many times more.
_SLIGHT, _BOTH_SIDES = 0.1, 6
#: A member or a truth counts as at most so many widths from the median, so that one slip is forgiven.
_FARTHEST_MEMBER, _FARTHEST_TRUTH = 5, 10


class Forecasts(NamedTuple):
    """Members' forecasts, with their median and their spread."""

    #: (members, cases, levels). An absent member has the median's values.
    values: Array
    present: Array
    median: Array
    deviation: Array
    width: Array
    levels: tuple[float, ...]

    @staticmethod
    def of(values: Array, levels: tuple[float, ...]) -> "Forecasts":
        present, median = ~np.isnan(values[..., 0]), np.nan_to_num(median_of(values))
        spread = np.nan_to_num(median_of(np.abs(values - median)))
        low, lower, upper, high = at_levels(median, levels, (0.05, 0.25, 0.75, 0.95)).T
        width = np.maximum(high - low, 4 * spread.mean(axis=1))
        reach = _FARTHEST_MEMBER * width[:, None]
        values = np.where(present[..., None], values, median).clip(median - reach, median + reach)
        return Forecasts(
            values, present, median, spread + (upper - lower)[:, None] / 10, width, levels
        )

    def clipped(self, deviations: float) -> Array:
        reach = deviations * self.deviation
        return self.values.clip(self.median - reach, self.median + reach)

    def losses(self, truth: Array, quantiles: Array) -> Array:
        """The pinball loss, on a scale on which cases of different sizes can be added."""
        middle, reach = centre(self.median, self.levels), _FARTHEST_TRUTH * self.width
        near = truth.clip(middle - reach, middle + reach)
        factor = np.where(self.width > 0, self.width, np.inf) ** _WIDTH_POWER
        return pinball_losses(np.array(self.levels), near, quantiles) * factor


def skill_terms(forecasts: Forecasts, truth: Array, candidates: Array | None = None) -> Array:
    """(cases, 2, members + 1): each member's loss, and the median's where that member answered.

    The last column is for all the cases: their count, and the median's loss. Candidates, if they are
    given, stand in for the members.
    """
    own = forecasts.losses(truth, forecasts.values if candidates is None else candidates)
    usual = forecasts.losses(truth, forecasts.median)
    present = forecasts.present if candidates is None else np.ones(own.shape)
    by_member, overall = (
        np.stack([own * present, usual * present]),
        np.stack([forecasts.width > 0, usual]),
    )
    return np.concatenate([by_member, overall[:, None]], axis=1).transpose(2, 0, 1)


def relative_losses(sums: Array, assumed: Array | float = NEWCOMER) -> Array:
    """(..., members): each member's loss over the median's, shrunk toward what is assumed."""
    count, loss = sums[..., 0, -1:], sums[..., 1, -1:]
    prior = _PRIOR_CASES * loss / np.maximum(count, 1e-300)
    prior = np.where(prior > 0, prior, 1)
    return ((sums[..., 0, :-1] + assumed * prior) / (sums[..., 1, :-1] + prior)).clip(1e-3, 1e3)


def shares_of(weights: Array, present: Array) -> Array:
    """(cases, members), summing to 1 over the members present."""
    weights = weights * present.T
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


def weighted(values: Array, shares: Array) -> Array:
    return np.sort(np.einsum("cm,mcl->cl", shares, values))


def candidates_of(forecasts: Forecasts, losses: Array) -> Array:
    """(candidates, cases, levels), from the members' relative losses.

    The median counts as one more member, so that it leads where only weak members answered.
    """
    weights = [losses**power * forecasts.present.T for power in _POWERS]
    kept = [own.sum(axis=1, keepdims=True) for own in weights]
    return np.array([
        (weighted(values, own) + forecasts.median) / (total + 1)
        for values in map(forecasts.clipped, _DEVIATIONS)
        for own, total in zip(weights, kept, strict=True)
    ])  # fmt: skip


def candidate_shares(sums: Array) -> Array:
    weights = relative_losses(sums, 1.0) ** _CANDIDATE_POWER
    return weights / weights.sum(axis=-1, keepdims=True)


def mixed(candidates: Array, mixture: Array) -> Array:
    return weighted(candidates, np.broadcast_to(mixture, candidates.shape[1::-1]))


def member_shares(losses: Array, mixture: Array, present: Array) -> Array:
    """(cases, members): each member's share of the mixed candidates."""
    by_power = mixture.reshape(-1, len(_DEVIATIONS), len(_POWERS)).sum(axis=1).T[..., None]
    return np.sum(
        [x * shares_of(losses**p, present) for x, p in zip(by_power, _POWERS, strict=True)], axis=0
    )


def miss_terms(output: Array, levels: tuple[float, ...], truth: Array) -> Array:
    """(cases, levels + 1): whether the truth is beyond each quantile, less how often it should be; and 1.

    A quantile that no stretch would have moved, such as one at a bound, does not count.
    """
    side, tail = np.sign(np.array(levels) - 0.5), np.minimum(levels, 1 - np.array(levels))
    stuck = (output == centre(output, levels)[:, None]) | (output == 0) | (output == 1)
    misses = np.where(stuck | np.isnan(output), 0, (side * (truth[:, None] - output) > 0) - tail)
    return np.column_stack([misses, ~np.isnan(output[:, 0])])


def stretch_of(sums: Array, levels: tuple[float, ...]) -> Array:
    """Each level's factor, which grows with the recent excess of truths beyond the rule's own answers.

    This feedback is that of adaptive conformal inference (Gibbs & Candès 2021).
    """
    own = np.array(levels)
    excess = sums[:-1] / (sums[-1] + _PRIOR_CASES) / np.sqrt(own * (1 - own))
    mirrored = np.interp(1 - own, own, excess)
    shared = (np.minimum(np.abs(excess), np.abs(mirrored)) - _SLIGHT).clip(0) * (
        excess * mirrored > 0
    )
    steps = excess + _MIRRORED * (mirrored - excess) + _BOTH_SIDES * np.sign(excess) * shared
    return np.exp(steps).clip(0.25, 4)


def stretched(quantiles: Array, levels: tuple[float, ...], factors: Array) -> Array:
    middle = centre(quantiles, levels)[:, None]
    return np.sort(middle + (quantiles - middle) * factors)

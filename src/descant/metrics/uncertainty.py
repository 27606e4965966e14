"""How far chance can have moved a cross-validated score, and the gain over the best member."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError
from descant.metrics.jackknife import BATCHES, FEW_BATCHES, Jackknife
from descant.metrics.members import ImputedMembers
from descant.metrics.metric import Metric
from descant.panel import Panel
from descant.validation import intervals
from descant.validation.intervals import Interval, closeness, jackknife_variance, student
from descant.validation.splits import periods

# Student's interval is widened by the allowances below. All were set on the simulations of
# benchmarks/intervals.py, with other seeds than those that it reports, but for the last.
#: Each fold's cases also train the other folds' fits, which doubles the variance when chance decides
#: the weights or the best member, and the final fit differs from the folds'.
_INSTABILITY = 1.3
#: A loss that is skewed to the right is usually underestimated, and so is its variance. The factors
#: on the skewness squared for the far side, and on the skewness for the near side. For a count of
#: errors they give about Poisson's exact interval.
_FAR_SKEW, _NEAR_SKEW = 2.5, 0.3
#: Errors of numbers may have so heavy a tail that a sample misses most of it. Normal errors have
#: squares of skewness 2.8. Beyond 3.3, the excess in the mean's skewness, up to 0.1, is multiplied
#: by these for the score and for the gain.
_LIGHT_TAIL, _MOST_EXCESS, _TAIL_OF_SCORE, _TAIL_OF_GAIN = 3.3, 0.1, 16, 9
#: Few groups show little of how groups vary. The allowance for nine groups that differ, for
#: classes and for numbers. It falls with the square of their number.
_FEW_GROUPS = 0.9, 1.4
#: The share of that allowance that is waived if the groups do not seem to differ.
_WAIVED_SHARE = 0.6
#: The folds' fits see less data than the final one, so the gain is seldom overestimated. Its lower
#: side gets this share of the last two allowances.
_LOWER_SHARE = 0.15
#: A baseline may replace the blend on the evidence of the same held-out cases, which flatters the
#: score of members that are all noise. So the allowances come to at least this factor on the width.
_LEAST_WIDENING = 1.07

#: So many of the best members are compared for first place. Chosen by judgement.
_RIVALS = 4
#: With fewer independent groups, periods or cases, or with more skewness, a note says that the data
#: cannot support an interval. Chosen by judgement.
_FEWEST_UNITS, _MOST_SKEWNESS = 5, 0.8
#: With fewer groups than this, ranks within folds miss how the groups differ. Chosen by judgement.
_MANY_GROUPS = 100


def held_out_score(metric: Metric, panel: Panel, fold: Array, predictions: Array) -> float:
    """The score of what the metric reads, where `fold` says which fit predicted each case."""
    return metric.sign * Jackknife(metric, panel, fold)(predictions)[0]


def difference(
    metric: Metric, panel: Panel, fold: Array, first: Array, second: Array
) -> tuple[float, float]:
    """The loss of the first predictions less that of the second, and its standard error."""
    jackknife = Jackknife.of(metric, panel, fold, FEW_BATCHES)
    (one, ones), (other, others) = jackknife(first), jackknife(second)
    return one - other, np.sqrt(jackknife_variance(ones - others))


class _Reach(NamedTuple):
    """The lowest and highest plausible loss and gain, under one view of which cases are independent."""

    losses: Array
    gains: Array
    doubt: str | None


def score_and_gain(
    metric: Metric, panel: Panel, fold: Array, blended: Array, single: Array, member_losses: Array
) -> tuple[Interval, Interval, str | None]:
    """The blend's score and its gain over the best member, and a note if the data cannot support them.

    `blended` and `single` are what the metric reads of each on the held-out cases in `panel`.
    """
    loss, baseline = (Jackknife(metric, panel, fold)(each)[0] for each in (blended, single))
    if np.isnan(loss):
        raise DescantError(f"{metric.name} is undefined here: it needs cases whose truth differs")
    rivalry = _best_member_doubt(metric, panel, fold, member_losses)
    reaches = [
        _reach(view, unit, blended, single, rivalry) for view, unit in _views(metric, panel, fold)
    ]
    score, gain, (low, high) = metric.sign * loss + 0.0, baseline - loss + 0.0, metric.bounds
    scores = [score, *(metric.sign * end for reach in reaches for end in reach.losses)]
    if metric.reads == "decisions" and high - low < np.inf:
        # No error among n cases still allows a rate of 3 / n.
        scores.append(score + metric.sign * 3 * (high - low) / panel.n_cases)
    gains = [gain, *(end for reach in reaches for end in reach.gains)]
    doubt = next((reach.doubt for reach in reaches if reach.doubt), None)
    note = doubt and f"The data cannot support a 95% interval: {doubt}. Take those shown as rough."
    return _covering(scores, low, high), _covering(gains, low - high, high - low), note


def gain_over(metric: Metric, panel: Panel, predictions: Array, baseline: Array) -> Interval:
    """How much better predictions score than a fixed baseline's, on cases that neither learned from."""
    fold = np.zeros(panel.n_cases, int)
    gain = metric.loss_on(panel, baseline) - metric.loss_on(panel, predictions)
    reaches = (
        _reach(view, unit, predictions, baseline, 0) for view, unit in _views(metric, panel, fold)
    )
    return _covering([gain, *(end for reach in reaches for end in reach.gains)], -np.inf, np.inf)


def mean_interval(panel: Panel, values: Array, share: bool = False) -> Interval:
    """The mean of a value of 0 or more on each case, such as its cost. A `share` is 0 or 1 on each."""
    plain = Metric("mean", "numbers", per_case=lambda _, own: own)
    mean, left_out = Jackknife.of(plain, panel, np.zeros(panel.n_cases, int), BATCHES)(values * 1.0)
    reach = student(len(left_out) - 1) * np.sqrt(jackknife_variance(left_out))
    # No event among n cases still allows a rate of 3 / n.
    high = min(max(mean + reach, 3 / panel.n_cases), 1.0) if share else mean + reach
    return Interval(mean, float(max(mean - reach, 0)), float(high))


def _covering(values: list[float], low: float, high: float) -> Interval:
    return Interval(
        values[0], *(np.clip([np.nanmin(values), np.nanmax(values)], low, high) + 0.0).tolist()
    )


def _views(metric: Metric, panel: Panel, fold: Array) -> list[tuple[Jackknife, str]]:
    """Each way in which the cases may depend on each other, with the name of its independent units."""
    unit = "groups" if panel.groups is not None else "cases" if panel.times is None else "periods"
    views = [(first := Jackknife.of(metric, panel, fold, BATCHES), unit)]
    if panel.groups is not None and panel.times is not None:
        by_time = periods(panel.times, intervals.PERIODS)
        if by_time.max() >= _FEWEST_UNITS:
            views.append((replace(first, batch=by_time), "periods"))
    if metric.ranks and unit != "cases" and first.n_batches < _MANY_GROUPS:
        views += [(replace(view, fold=0 * fold), unit) for view, unit in views]
    return views


def _reach(
    jackknife: Jackknife, unit: str, blended: Array, single: Array, rivalry: float
) -> _Reach:
    metric, panel, count = jackknife.metric, jackknife.panel, jackknife.n_batches
    (loss, losses), (baseline, baselines) = jackknife(blended), jackknife(single)
    gain, gains = baseline - loss, baselines - losses
    own_variance, variance = jackknife_variance(losses), jackknife_variance(gains)
    if np.inf in (own_variance, variance):
        everything = np.array([-np.inf, np.inf])
        return _Reach(everything, everything, f"the score rests on just one of the {unit}")

    drift = (
        np.mean([intervals.autocorrelation(x) for x in (losses, gains)]) if unit == "periods" else 0
    )
    inflation, skewness = (1 + drift) / (1 - drift), max(intervals.skewness(losses), 0)
    base = np.sqrt(inflation) * student(count * np.sqrt(1 - drift) - 1) / student(count - 1)
    unbounded = metric.reads in ("numbers", "quantiles") and metric.bounds[1] == np.inf
    tail = unbounded * np.clip(skewness - _LIGHT_TAIL / np.sqrt(panel.n_cases), 0, _MOST_EXCESS)
    few = 0 if unit == "cases" else _FEW_GROUPS[unbounded] * (8 / max(count - 1, 5)) ** 2
    if few > 0.05 and own_variance:
        # Most of this counts only as far as groups or periods differ by more than their cases explain.
        ungrouped = replace(panel, groups=None, times=None)
        _, plain = Jackknife.of(metric, ungrouped, jackknife.fold, FEW_BATCHES)(blended)
        few *= 1 - _WAIVED_SHARE * min(jackknife_variance(plain) / own_variance, 1)
    far = base + few + max(_TAIL_OF_SCORE * tail, _FAR_SKEW * skewness**2)
    more = few + _TAIL_OF_GAIN * tail

    unsettled = closeness(gain, variance * inflation)
    error = student(count - 1) * np.sqrt(own_variance + unsettled * min(variance, own_variance))
    gain_error = student(count - 1) * np.sqrt(
        variance * (1 + _INSTABILITY * max(unsettled, rivalry))
    )
    doubt = None
    if count < _FEWEST_UNITS:
        doubt = f"only {count} {unit} were held out"
    elif count / inflation < _FEWEST_UNITS:
        doubt = f"the errors drift so slowly that they hold about {count / inflation:.0f} independent periods"
    elif unbounded and skewness > _MOST_SKEWNESS:
        doubt = f"the errors on one of the {unit} outweigh all the others"
    return _Reach(
        loss + error * _widened(base - _NEAR_SKEW * skewness, far),
        gain + gain_error * _widened(base + _LOWER_SHARE * more, base + more),
        doubt,
    )


def _widened(below: float, above: float) -> Array:
    return np.array([-below, above]) * max(2 * _LEAST_WIDENING / (below + above), 1)


def _best_member_doubt(metric: Metric, panel: Panel, fold: Array, member_losses: Array) -> float:
    """From 0 to 1, how easily other cases could have made another member the best."""
    members, jackknife = (
        ImputedMembers(panel, panel.prior()),
        Jackknife.of(metric, panel, fold, FEW_BATCHES),
    )
    (best, bests), *rivals = (
        jackknife(members.predictions(member, metric))
        for member in np.argsort(member_losses, kind="stable")[:_RIVALS]
    )
    return max(
        (closeness(best - loss, jackknife_variance(bests - left)) for loss, left in rivals),
        default=0,
    )

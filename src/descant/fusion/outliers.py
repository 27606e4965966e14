"""Numbers that are too far from the others to be believed: a member's, or the truth's."""

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from descant.aliases import Array
from descant.panel import Panel
from descant.panel.map_reduce import joined, summed
from descant.panel.quantiles import median_of, middle_values

# These are wide on purpose, so that ordinary data never meets them. All were chosen by judgement.
#: A wild value is this many times further from the median than the truth's range is wide, and than
#: any value that turned out to be right.
_MARGIN = 2
#: With no other member to compare, a wild value is this many times as large as the truth gets.
_LONE_MARGIN = 100
#: A wild truth has the squared error of this many ordinary cases, or of all of them if they are more.
_WILD_TRUTH = 900
_SAMPLE_CASES = 20_000


class OutlierRule(BaseModel):
    """A value further than `reach` from the members' median is replaced by that median."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    reach: PositiveFloat
    #: Where the median is larger than this, the reach grows in proportion.
    level: PositiveFloat
    #: Of two middle values, the one nearer to this is the median, since the other may be wild.
    usual: float
    #: If set, values are also clipped to so many median absolute deviations from the median.
    deviations: PositiveFloat | None = None
    #: A value with no other beside it is wild only if it is larger than this. `usual` replaces it.
    limit: PositiveFloat | None = None

    def distances(self, values: Array) -> tuple[Array, Array]:
        """Each case's median, and each value's distance from it, in the units of `reach`."""
        low, high = middle_values(values)
        median = np.where(np.abs(low - self.usual) <= np.abs(high - self.usual), low, high)
        if self.limit is not None:
            median[(np.abs(median) > self.limit) & ((~np.isnan(values)).sum(axis=0) == 1)] = (
                self.usual
            )
        return median, np.abs(values - median) / np.maximum(np.abs(median) / self.level, 1)

    def doubtful(self, lowest: Array, highest: Array) -> Array:
        """From the members' range, the cases that may hold a wild value. Most need no median."""
        large = np.maximum(highest, -lowest) > (self.limit or np.inf)
        return np.flatnonzero(large | (highest - lowest > self.reach))

    def apply(self, values: Array) -> Array:
        """The values, (members, cases), with the wild ones replaced."""
        doubtful = self.doubtful(np.fmin.reduce(values), np.fmax.reduce(values))
        if len(doubtful):
            values = values.copy()
            median, distances = self.distances(values[:, doubtful])
            values[:, doubtful] = np.where(distances > self.reach, median, values[:, doubtful])
        if self.deviations is None:
            return values
        centre = median_of(values)
        limit = self.deviations * median_of(np.abs(values - centre))
        return values.clip(centre - limit, centre + limit)


def outlier_rule(
    panel: Panel, uneven: bool, deviations: float | None
) -> tuple[OutlierRule | None, Array]:
    """The rule for these members, and the share of the cases on which each is wild.

    If the cases are on `uneven` scales, distances count in proportion to the median.
    """
    wild, truth = np.zeros(panel.n_members), np.sort(panel.y)
    low, high = truth[[len(truth) // 100, -1 - len(truth) // 100]]
    low, high = (low, high) if low < high else (truth[0], truth[-1])
    if low == high:
        return None, wild
    width, level, usual = high - low, max(-low, high), truth[len(truth) // 2]
    limit = _LONE_MARGIN * (max(-truth[0], truth[-1]) if uneven else level)
    if uneven:
        width, usual = (level := np.quantile(np.abs(truth[truth != 0]), 0.05)), 0
    rule = OutlierRule(
        reach=_MARGIN * width, level=level, usual=usual, deviations=deviations, limit=limit
    )
    doubtful = rule.doubtful(*member_range(panel).T)
    if not len(doubtful):
        return rule, wild
    sample = panel.take(doubtful).sample(_SAMPLE_CASES)
    median, distances = rule.distances(sample.values)
    right = np.abs(sample.values - sample.y) < np.abs(median - sample.y) / 2
    reach = max(rule.reach, _MARGIN * distances[right].max(initial=0))
    wild = (distances > reach).mean(axis=1) * len(doubtful) / panel.n_cases
    return rule.model_copy(update={"reach": float(reach)}), wild


def wild_truths(panel: Panel) -> Array:
    """The few cases whose truth is so far from every member that it would decide a fit alone."""
    most = 3 + panel.n_cases // 1000
    if panel.n_cases < 5 * most:
        return np.arange(0)
    lowest, highest = member_range(panel).T
    misses = np.square(np.fmax(np.fmax(lowest - panel.y, panel.y - highest), 0))
    order = np.argpartition(misses, -most)
    worst, others = order[-most:], order[:-most]
    # The members' disagreement also counts, as the truth may nearly always lie between them.
    ordinary = misses[others].mean() + np.square(np.median(np.nan_to_num(highest - lowest)) / 2)
    limit = max(_WILD_TRUTH, panel.case_weights.sum()) * ordinary
    return worst[(misses[worst] > limit) & (limit > 0)]


@summed
def count_wild(panel: Panel, rule: OutlierRule) -> int:
    return sum(int((rule.distances(b.values)[1] > rule.reach).sum()) for _, b in panel.blocks())


@joined
def member_range(panel: Panel) -> Array:
    """(cases, 2): the lowest and the highest of the members' values."""
    values = (block.values for _, block in panel.blocks())
    return np.concatenate([np.c_[np.fmin.reduce(v), np.fmax.reduce(v)] for v in values])

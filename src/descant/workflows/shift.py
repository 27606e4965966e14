"""Noticing new predictions that are unlike a member's in training: on another scale, or turned round."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from descant.panel import Panel

# All chosen by judgement, to be wide enough that an ordinary test set gives no note.
_FEWEST_CASES, _MOST_CASES, _MOST_CELLS = 30, 2_000, 1 << 20
#: How many times wider or narrower the predictions' range must have become.
_SPREAD_RATIO = 4
#: A correlation with the other members that counts as clearly positive, or when negated as negative.
_CLEAR = 0.3


@dataclass(frozen=True)
class Distribution:
    """Of a member's numbers, its second class's probability, or its highest probability."""

    #: The 1st, 50th and 99th percentiles.
    low: float
    median: float
    high: float
    #: The correlation with the other members' mean.
    agreement: float
    #: Whether it gives at most two values.
    two_valued: bool


def distributions(panel: Panel) -> dict[str, Distribution]:
    """For each member with enough answers. Labels and quantiles have none."""
    most = min(_MOST_CASES, _MOST_CELLS // (panel.n_members * panel.output_shape.width))
    if panel.kind.votes or panel.levels or most < _FEWEST_CASES:
        return {}
    sample = panel.sample(most)
    values = sample.values.astype(float)
    values, present = values.max(axis=-1) if panel.output_shape.tail else values, sample.present
    totals, counts, found = np.nansum(values, axis=0), present.sum(axis=0), {}
    for name, own, answered in zip(panel.members, values, present, strict=True):
        if answered.sum() >= _FEWEST_CASES:
            shared = answered & (counts > 1)
            pair = own[shared], (totals - own)[shared] / (counts[shared] - 1)
            varied = shared.sum() >= _FEWEST_CASES and all(map(np.ptp, pair))
            with np.errstate(all="ignore"):  # A wild value may overflow.
                agreement = float(np.nan_to_num(np.corrcoef(*pair)[0, 1])) if varied else 0.0
            low, median, high = np.quantile(own[answered], [0.01, 0.5, 0.99]).tolist()
            found[name] = Distribution(low, median, high, agreement, len(set(own[answered])) <= 2)
    return found


def shift_notes(trained: Mapping[str, Distribution], panel: Panel) -> list[str]:
    """A note for each member whose new predictions do not look like those that the blend was fitted on."""
    new = distributions(panel) if trained else {}
    changes = {name: _change(trained[name], now) for name, now in new.items() if name in trained}
    return [
        f"Member {name!r} {change}. Check that these are the same kind of prediction as in training."
        for name, change in changes.items()
        if change
    ]


def _change(then: Distribution, now: Distribution) -> str | None:
    if now.two_valued and not then.two_valued:
        return "gives only one or two values"
    if then.agreement > _CLEAR and now.agreement < -_CLEAR:
        return "runs against the other members, which it agreed with in training"
    before, after = then.high - then.low, now.high - now.low
    moved = not then.low - before <= now.median <= then.high + before
    if before and (moved or not before / _SPREAD_RATIO <= after <= before * _SPREAD_RATIO):
        return (
            f"runs from {now.low:.3g} to {now.high:.3g}, but ran from {then.low:.3g} to "
            f"{then.high:.3g} in training"
        )
    return None

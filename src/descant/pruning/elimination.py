"""Backward elimination."""

from collections.abc import Callable, Sequence

import numpy as np

from descant.fusion import Fusion
from descant.metrics import Metric, MetricLike, resolve
from descant.panel import Panel
from descant.pruning.running import running_mean
from descant.pruning.selection import Selection, Step, accept, first_lowest

_ONE_AT_A_TIME = 100


def backward(panel: Panel, metric: MetricLike = None, max_members: int | None = None) -> Selection:
    """Drop, one by one, the member that the mean misses least (Marill & Green 1963).

    The smallest of the best subsets within `max_members` is kept. Above 100 members, the least
    missed tenth goes before the rest are judged again.

    >>> backward(Panel.from_arrays([[1.1, 2.1, 3.1], [0.9, 1.9, 2.9], [5.5, 0, 9]], [1, 2, 3])).members
    ('m0', 'm1')
    """
    limit = accept("backward", panel, max_members)
    chosen = resolve(metric, panel)
    removed, losses = _removals(panel, chosen)
    return after_removals(
        panel, removed, losses, chosen.sign, smallest_best(losses, panel.n_members - limit)
    )


def _removals(panel: Panel, metric: Metric) -> tuple[list[int], list[float]]:
    """The order of removal down to one member, and the loss before it and after each step."""
    ensemble = running_mean(panel, metric).filled_up()
    removed, losses = [], [ensemble.loss()]
    while len(left := np.flatnonzero(ensemble.counts)) > 1:
        trial = ensemble.losses(left, -1)
        many = len(left) > _ONE_AT_A_TIME
        for place in (
            np.argsort(trial, kind="stable")[: len(left) // 10] if many else [first_lowest(trial)]
        ):
            ensemble.update(left[place], -1)
            removed.append(int(left[place]))
            losses.append(ensemble.loss() if many else float(trial[place]))
    return removed, losses


def smallest_best(losses: Sequence[float], fewest_removals: int) -> int:
    """How many removals give the lowest loss; of equals, the most."""
    return len(losses) - 1 - first_lowest(losses[fewest_removals:][::-1])


def after_removals(
    panel: Panel,
    removed: Sequence[int],
    losses: Sequence[float],
    sign: int,
    count: int,
    by_vote: bool = False,
) -> Selection:
    """What is left after the first `count` removals."""
    steps = zip(removed, losses[1:], strict=True)
    path = (Step(panel.members[i], False, sign * loss) for i, loss in steps)
    return Selection.of(
        panel, np.setdiff1d(np.arange(panel.n_members), removed[:count]), path, by_vote
    )


def shrunk(
    panel: Panel, fusion: Fusion, refit: Callable[[Panel], Fusion], metric: Metric, max_members: int
) -> Fusion:
    """Drop a fitted combiner's lightest members, and refit, until it has `max_members` or fewer.

    Where all weigh the same, the members go in the order in which the mean misses them least.
    """
    while (excess := len(fusion.members) - max_members) > 0:
        panel = panel.select(fusion.members)
        shares = np.abs(fusion.shares(panel))
        if np.ptp(shares) < 1e-12:
            dropped = _removals(panel, metric)[0][:excess]
        else:
            dropped = np.argsort(shares, kind="stable")[: max(1, excess // 3)].tolist()
        fusion = refit(panel.select(np.setdiff1d(np.arange(panel.n_members), dropped)))
    return fusion

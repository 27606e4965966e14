"""Greedy ensemble selection."""

import numpy as np

from descant.errors import require_range
from descant.metrics import MetricLike, resolve
from descant.panel import Panel
from descant.pruning.running import running_mean
from descant.pruning.selection import Selection, Step, accept, first_lowest


def greedy(
    panel: Panel, metric: MetricLike = None, rounds: int = 25, max_members: int | None = None
) -> Selection:
    """Add, with replacement, the member that most improves the mean (Caruana et al. 2004).

    The best prefix is kept, and a member's weight is its share of the picks. Once `max_members`
    distinct members are in, only they can be picked again. A tie goes to the first member; but
    one more hard vote often changes nothing, so on labels it goes to the least picked, then the best.

    >>> panel = Panel.from_arrays({"high": [2.5, 3.5, 4.5], "low": [0.5, 1.5, 2.5]}, [1, 2, 3])
    >>> chosen = greedy(panel, rounds=4)
    >>> dict(zip(chosen.members, chosen.weights))
    {'high': 0.25, 'low': 0.75}
    """
    limit = accept("greedy", panel, max_members)
    require_range("rounds", rounds, 1, 100_000)
    ensemble = running_mean(panel, resolve(metric, panel))
    candidates = np.arange(panel.n_members)
    picks, losses = [], []
    alone = ensemble.losses(candidates) if panel.kind == "labels" else None
    for _ in range(rounds):
        if alone is not None:
            candidates = candidates[np.lexsort((alone[candidates], ensemble.counts[candidates]))]
        trial = ensemble.losses(candidates)
        best = first_lowest(trial)
        picks.append(candidates[best])
        losses.append(float(trial[best]))
        ensemble.update(picks[-1])
        if np.count_nonzero(ensemble.counts) == limit:
            candidates = np.flatnonzero(ensemble.counts)
    sign = ensemble.metric.sign
    path = (
        Step(panel.members[i], True, sign * loss) for i, loss in zip(picks, losses, strict=True)
    )
    return Selection.of(panel, picks[: first_lowest(losses) + 1], path)

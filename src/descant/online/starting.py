"""Starting an online blend from a history, or from the weights of an offline blend."""

from typing import Protocol

import numpy as np

from descant.aliases import Array, Label
from descant.errors import DescantError, listing
from descant.online import layout as at
from descant.online.feeds import plan_feed
from descant.online.quantile_state import QuantileState
from descant.online.roster import Roster
from descant.online.settings import Settings
from descant.online.state import BlendState
from descant.online.stream import NEVER, Feed, run
from descant.panel import Panel
from descant.validation.timing import in_time_order

#: An offline blend's weights count for about as much as this many labels. Chosen by judgement.
_WORTH = 100.0


class OfflineBlend(Protocol):
    """What is needed of a `descant.Blend`."""

    @property
    def classes(self) -> tuple[Label, ...]: ...
    @property
    def levels(self) -> tuple[float, ...]: ...
    @property
    def members(self) -> dict[str, float]: ...
    @property
    def metric(self) -> str: ...
    @property
    def baselines(self) -> dict[str, float]: ...


Start = Panel | OfflineBlend


def classes_of(start: Start | None) -> tuple[Label, ...]:
    if start is not None and not (hasattr(start, "classes") and hasattr(start, "members")):
        raise DescantError(f"start from a Panel or a Blend, not a {type(start).__name__}")
    return () if start is None else start.classes


def new_state(settings: Settings, roster: Roster | None = None) -> BlendState:
    return (QuantileState if settings.quantiles else BlendState)(settings, roster)


def started(settings: Settings, start: Start | None) -> BlendState:
    if start is None:
        return new_state(settings)
    if start.levels != settings.quantiles:
        raise DescantError(
            f"the start has the levels {listing(start.levels) or 'none'}, but this blend has "
            f"{listing(settings.quantiles) or 'none'}. Leave the quantiles out"
        )
    if [settings.index.find(c) for c in classes_of(start)] != [*range(len(settings.classes))]:
        raise DescantError(
            f"the start is for {listing(start.classes) or 'numbers'}, but this blend is for "
            f"{listing(settings.classes) or 'numbers'}. Leave the classes out, or give them in that order"
        )
    roster = Roster()
    roster.check(start.members)
    for name in start.members:
        roster.place(name)
    state = new_state(settings, roster)
    if isinstance(start, Panel) and not start.has_truth.any():
        raise DescantError("no case of the history has the truth")
    if isinstance(state, QuantileState):
        if isinstance(start, Panel):
            state.learn_history(start)
        else:
            state.take_weights(np.array(list(start.members.values())))
    elif isinstance(start, Panel):
        _learn_history(state, start)
    else:
        _take_weights(state, start)
    state.catch_up()
    return state


def _learn_history(state: BlendState, history: Panel) -> None:
    """Replay it. A truth with no label time comes as late as the latest other, and all by the end."""
    panel, settings = in_time_order(history)[0], state.settings
    feed, end = plan_feed(panel, settings, None)[0], panel.n_cases
    numbers, expiries = np.arange(end), feed.expiries.clip(max=end)
    longest = (feed.labels - numbers).max(initial=1, where=feed.labels < NEVER)
    labels = np.minimum(np.minimum(feed.labels, numbers + longest), expiries)
    state.slots, state.scalars, _ = run(panel, settings, Feed(labels, expiries), finish=True).state
    # How labels are delayed from now on has to be learned anew.
    state.scalars[-1, [at.N_VISITS, at.SHARED_LAG]] = 0
    state.scalars[-1, at.COUNTS + 2 * settings.n_outputs :] = 0
    state.first = state.next = end
    state.counts_before = state.counts


def _take_weights(state: BlendState, blend: OfflineBlend) -> None:
    """Put each rule where it would be had its labels led it to these weights."""
    signed = np.array(list(blend.members.values()))
    n, weights = len(signed), signed.clip(0) + 1e-4 * abs(signed).max() + 1e-100
    weights /= weights.sum()
    size = _regret_size(blend)
    for rule, own in zip(state.slots[:-1], state.scalars, strict=False):
        code, rows = own[at.CODE], rule[:, :n]
        if code == at.ML_POLY:
            _set_regrets(rows, own, weights, size)
        elif code == at.BOA:
            rows[at.SECOND], rows[at.THIRD] = _WORTH * size**2, size
            rows[at.FIRST] = np.log(weights) * size * np.sqrt(_WORTH / np.log(max(n, 2)))
        elif code == at.LOG_LINEAR:
            rows[at.FIRST], rows[at.SECOND] = weights - 1 / n, _WORTH / 10
        elif code in (at.FIXED_SHARE, at.MARKET, at.BAYES):
            rows[at.FIRST] = weights * (n if code == at.FIXED_SHARE else _WORTH / 2)
    state.slots[-1, at.SINCE, :n] = 0
    informed = np.array([rule[0] != at.MEAN for rule in state.settings.plan])
    if len(informed) > 1:
        meta = state.slots[-1, :, : len(informed)]
        _set_regrets(meta, state.scalars[-2], informed / informed.sum(), size / 3)


def _regret_size(blend: OfflineBlend) -> float:
    """The usual regret on one case. For numbers it has the unit of a squared error."""
    if blend.classes:
        return 0.3
    error = min(blend.baselines.values(), default=0.0) if blend.metric in ("rmse", "mae") else 0.0
    return max(error**2, 1e-60)  # With no unit to go by, the first labels take over.


def _set_regrets(rows: Array, own: Array, weights: Array, size: float) -> None:
    rows[at.FIRST], rows[at.SECOND] = weights * size * np.sqrt(_WORTH), _WORTH * size**2
    own[at.LARGEST] = size

"""How an online blend has been doing lately."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from descant.aliases import Array
from descant.online import layout as at
from descant.online import packing
from descant.online.settings import Settings
from descant.online.state import BlendState

#: How many cases each figure is over, and how many stretches they are cut into for a plot.
CASES, _STRETCHES = 2000, 20
#: The blend is behind the mean if its loss is higher by this many standard errors.
_CLEARLY = 2.0


class Past(NamedTuple):
    number: int
    members: tuple[str, ...]
    given: Array
    #: For each member, whether it was neither in shadow nor retired then.
    had_say: Array
    fused: float | Array
    #: NaN if there is none, like the delay.
    truth: float
    weight: float
    #: Seconds from the case to its label.
    delay: float


@dataclass(frozen=True)
class Recent:
    """Losses are over the latest cases that have a truth, and NaN if there are none."""

    #: "log_loss", "rmse" or "wis".
    metric: str
    n_cases: int
    blend: float
    #: The plain mean of the members that had a say in each case.
    mean: float
    #: Each member's loss on the cases that it answered, and the blend's on those same cases.
    members: dict[str, tuple[float, float]]
    behind_mean: bool
    #: The share of the latest cases that were flagged. NaN unless there are two classes.
    flag_rate: float
    #: The median and the 90th percentile, in seconds.
    label_delay: tuple[float, float]
    #: For plots: by name, case numbers and values. Members are under "member:" and their name.
    curves: dict[str, tuple[Array, Array]]


def settled_age(state: BlendState) -> int:
    """The age from which a case's having a label no longer depends on its class, as far as is known."""
    n_visits = int(state.scalars[-1, at.N_VISITS])
    return int(state.delays[state.settings.n_outputs + 2, n_visits - 1]) if n_visits else 0


def of_window(state: BlendState) -> Recent:
    settings, newest = state.settings, state.next - settled_age(state)

    def past(numbers: Iterable[int], silence: float) -> Iterable[Past]:
        for number in numbers:
            _, members, record = state.by_number[number]
            truth = record[at.TRUTH] if record[at.TRUTH] == record[at.TRUTH] else silence
            given, fused = packing.given_in(settings, record), packing.answer_in(settings, record)
            delay = record[packing.LABEL_TIME] - record[packing.TIME]
            had_say = packing.had_say(settings, record)
            yield Past(number, members, given, had_say, fused, truth, record[packing.WEIGHT], delay)

    silence = settings.expired_truth if settled_age(state) else np.nan
    settled = past(range(newest - 1, state.first - 1, -1), silence)
    latest = past(range(state.next - 1, max(state.first, state.next - CASES) - 1, -1), np.nan)
    known = (case for case in settled if case.truth == case.truth)
    return summarise(settings, state.statuses, list(latest), list(islice(known, CASES)))


def summarise(
    settings: Settings, statuses: dict[str, str], latest: Sequence[Past], scored: Sequence[Past]
) -> Recent:
    """`latest` and `scored` are newest first. Every case of `scored` has a truth."""
    metric, curves = settings.metric, {}
    latest, scored = latest[::-1], [case for case in scored[::-1] if case.weight]
    numbers, weights = (np.array([getattr(c, f) for c in scored]) for f in ("number", "weight"))
    truth = np.array([case.truth for case in scored], dtype=int if settings.classes else float)

    def losses(rows: Array, outputs: Array) -> Array:
        assert metric.per_case is not None
        return metric.per_case(truth[rows], outputs.reshape(-1, *settings.shape.tail))

    def score(rows: Array, values: Array) -> float:
        return (
            float(metric.finish(np.average(values, weights=weights[rows]))) if len(rows) else np.nan
        )

    def trace(name: str, rows: Array, values: Array) -> float:
        stretch = rows * min(_STRETCHES, -(-len(scored) // 20)) // max(len(scored), 1)
        cuts = np.flatnonzero(np.diff(stretch, prepend=-1))
        if len(cuts):
            means = np.add.reduceat(values * weights[rows], cuts) / np.add.reduceat(
                weights[rows], cuts
            )
            curves[name] = numbers[rows[np.r_[cuts[1:], len(rows)] - 1]] + 1, metric.finish(means)
        return score(rows, values)

    every, fused = np.arange(len(scored)), np.array([case.fused for case in scored])
    ours, members = losses(every, fused), {}
    for name, (rows, outputs) in _by_member(scored, settings.n_values).items():
        if statuses.get(name) != "retired":
            members[name] = (
                trace(f"member:{name}", rows, losses(rows, outputs)),
                score(rows, ours[rows]),
            )
    theirs = losses(every, np.array([_plain_mean(case, settings.n_values) for case in scored]))
    excess = weights * (ours - theirs)
    behind = (
        len(excess) > 20 and excess.mean() > _CLEARLY * excess.std() / len(excess) ** 0.5 + 1e-9
    )
    blend, mean = trace("blend", every, ours), trace("mean", every, theirs)

    flag_rate, delay = np.nan, (np.nan, np.nan)
    if len(settings.classes) == 2 and latest:
        flags = np.array([(case.number + 1, case.fused >= settings.threshold) for case in latest])
        flag_rate, curves["flag_rate"] = float(flags[:, 1].mean()), _stretches(flags)
    timed = {c.number + 1: c.delay for c in (*scored, *latest) if c.delay == c.delay}
    if timed:
        delay = tuple(np.quantile(list(timed.values()), [0.5, 0.9]).tolist())
        curves["label_delay"] = _stretches(np.array(sorted(timed.items())))
    return Recent(
        metric.name, len(scored), blend, mean, members, bool(behind), flag_rate, delay, curves
    )


def _plain_mean(case: Past, n_values: int) -> Array:
    """Of the members that answered and had a say. If there were none, the blend's own answer."""
    given = case.given.reshape(-1, n_values)
    given = given[case.had_say & ~np.isnan(given[:, 0])]
    return given.mean(axis=0) if len(given) else np.atleast_1d(case.fused)


def _stretches(pairs: Array) -> tuple[Array, Array]:
    """From rows of a case number and a value: each stretch's last number, and its mean value."""
    parts = np.array_split(pairs, min(_STRETCHES, -(-len(pairs) // 20)))
    return np.array([part[-1, 0] for part in parts]), np.array(
        [part[:, 1].mean() for part in parts]
    )


def _by_member(cases: Sequence[Past], n_values: int) -> dict[str, tuple[Array, Array]]:
    """For each member, the positions of the cases that it answered, and its outputs on them."""
    by_set, parts = defaultdict(list), defaultdict(list)
    for row, case in enumerate(cases):
        by_set[case.members].append(row)
    for members, rows in by_set.items():
        given = np.array([cases[row].given for row in rows]).reshape(
            len(rows), len(members), n_values
        )
        for i, name in enumerate(members):
            parts[name].append(np.column_stack([rows, given[:, i]]))
    found = {}
    for name in sorted(parts):
        table = np.concatenate(parts[name])
        table = table[np.argsort(table[:, 0])]
        if len(table := table[~np.isnan(table[:, 1])]):
            found[name] = table[:, 0].astype(int), table[:, 1:]
    return found

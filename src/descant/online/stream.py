"""A whole panel through the engine, as if live."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from descant.aliases import Array
from descant.jit import lean_kernel
from descant.online import attribution, engine, learning
from descant.online import layout as at
from descant.online.delays import REPLAN_EVERY, plan_visits
from descant.online.settings import Settings
from descant.panel import Panel
from descant.panel.series import series_names, series_of

#: The due number of a label that never comes.
NEVER = 10**15
_SNAPSHOTS = 400
#: Shorter series learn faster together. Chosen by judgement.
_LONG_SERIES = 2000


@dataclass(frozen=True)
class Feed:
    """For each case, the number of the first case that is answered after each of these."""

    labels: Array
    expiries: Array


@dataclass(frozen=True)
class Run:
    output: Array
    #: (snapshots, members), one every `stride` cases.
    weights: Array
    stride: int
    #: Labels `learned` from and `held` back as one-sided, and cases `expired`.
    counts: dict[str, int]
    #: The engine's slots, scalars and delays at the end.
    state: tuple[Array, Array, Array]


def run(panel: Panel, settings: Settings, feed: Feed, finish: bool = False) -> Run:
    """With `finish`, the labels that are due just after the last case are learned too."""
    if panel.weights is not None:
        settings.require_weights()
    n_cases, numbers = panel.n_cases, np.arange(panel.n_cases)
    truths, due = np.array(panel.truth, dtype=float), feed.labels
    expires = (due > feed.expiries) | ~panel.has_truth
    if expires.any():
        due = np.where(expires, feed.expiries, due)
        truths[expires] = settings.expired_truth
    # At any moment the labels come first, then the expiries that the next case causes.
    keys = 2 * due + expires
    order = numbers if (keys[1:] >= keys[:-1]).all() else np.argsort(keys, kind="stable")
    events = (order, keys, truths) if order is numbers else (order, keys[order], truths[order])
    wait = int((due - numbers).max(initial=1, where=due < n_cases + finish))
    # A ring of the cases that may still be learned from, and after it one spare record.
    records = np.zeros(
        ((1 << (wait - 1).bit_length()) + 1, *settings.record_shape(panel.n_members))
    )

    state = settings.new_slots(panel.n_members), settings.new_scalars(), settings.new_delays()
    stride, done = -(-n_cases // _SNAPSHOTS), 0
    output = np.empty((n_cases, settings.n_values))
    shares = np.empty((-(-n_cases // stride), panel.n_members))
    weights = np.array(() if panel.weights is None else panel.weights, dtype=float)
    expands = panel.kind.votes or panel.is_sparse
    for rows, block in panel.blocks() if expands else [(slice(0, n_cases), panel)]:
        values = np.atleast_3d(block.outputs())
        last = finish and rows.stop == n_cases
        done = _replay_block(
            state,
            records,
            values,
            weights,
            (rows.start, done, last, stride),
            events,
            output,
            shares,
        )
    counters = state[1][-1]
    held = int(counters[at.N_HELD] - counters[at.N_RELEASED])
    learned, expired = int(counters[at.N_LABELS]) - held, int(counters[at.N_EXPIRED])
    counts = {"learned": learned, "held": held, "expired": expired}
    return Run(output.reshape(n_cases, *settings.shape.tail), shares, stride, counts, state)


def long_series(panel: Panel) -> Array | None:
    """Each case's series, if the panel has several series of numbers that can each learn alone."""
    timed = not panel.classes and panel.times is not None and series_names(panel) is not None
    series = series_of(panel) if timed else None
    return (
        series
        if series is not None and np.bincount(series).min() >= _LONG_SERIES and series.any()
        else None
    )


def run_by_series(panel: Panel, settings: Settings, feed: Feed) -> Run:
    """As `run`, but long series each have a blend of their own: one's bias says nothing of another's."""
    if (series := long_series(panel)) is None:
        return run(panel, settings, feed)
    output, stride = np.empty(panel.n_cases), -(-panel.n_cases // _SNAPSHOTS)
    weights, counts = [], Counter[str]()
    for rows in np.split(np.argsort(series, kind="stable"), np.bincount(series).cumsum()[:-1]):
        due = (
            np.where(x < NEVER, np.searchsorted(rows, x), NEVER)
            for x in (feed.labels[rows], feed.expiries[rows])
        )
        own = run(panel.take(rows), settings, Feed(*due))
        output[rows], places = (
            own.output,
            np.searchsorted(rows, np.arange(0, panel.n_cases, stride)),
        )
        weights.append(own.weights[places.clip(max=len(rows) - 1) // own.stride])
        counts.update(own.counts)
    return Run(output, np.mean(weights, axis=0), stride, dict(counts), own.state)


@lean_kernel
def _replay_block(
    state: tuple[Array, Array, Array],
    records: Array,
    values: Array,
    weights: Array,
    position: tuple[int, int, bool, int],
    events: tuple[Array, Array, Array],
    out: Array,
    shares: Array,
) -> int:
    """Answer a block of cases, and return how many of the events have happened.

    `values` is (members, cases, outputs). An event is a case, its key from `run`, and a truth.
    """
    (slots, scalars, delays), (cases, keys, truths) = state, events
    start, done, finish, stride = position
    counters, n_rules, ring = scalars[len(slots)], len(slots) - 1, len(records) - 2
    k_out, countdown = int(counters[at.N_OUTPUTS]), -start % stride
    for row in range(values.shape[1] + finish):
        number = start + row
        while done < len(cases) and keys[done] >> 1 <= number:
            event = at.EXPIRY if keys[done] & 1 else at.LABEL
            learning.happen(
                slots, scalars, delays, records[cases[done] & ring], event, truths[done]
            )
            done += 1
        if row == values.shape[1]:
            break
        if counters[at.IMPUTES] and number and not number % REPLAN_EVERY:
            plan_visits(counters, delays)
        for visit in range(int(counters[at.N_VISITS])):
            record = records[(number - int(delays[k_out + 2, visit])) & ring]
            event = at.VISIT
            learning.happen(slots, scalars, delays, record, event, float(visit))
        record, spare = records[number & ring], records[ring + 1]
        engine.fill(scalars, record, values[:, row].T, len(values))
        engine.predict(slots, scalars, record, spare, weights[number] if len(weights) else 1.0)
        for k in range(out.shape[1]):
            out[number, k] = record[2 * k_out + 1 - out.shape[1] + k, n_rules + at.ANSWER]
        if not countdown:
            attribution.shares(slots, record[2 * k_out + 1], shares[number // stride])
        countdown = (countdown or stride) - 1
    return done

"""From the finished jobs to a panel, the kept members, and notes on what was skipped."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from descant.aliases import Array, Label
from descant.errors import argument, listing
from descant.panel import Panel, Schema
from descant.panel.kinds import KINDS
from descant.panel.outputs import output_shape
from descant.pools.data import Data, Predictor
from descant.pools.encoder import Encoder
from descant.pools.strong.perceptron import Perceptron
from descant.reading.labels import ordered
from descant.reading.per_case import per_case_arrays
from descant.training.jobs import ALL_ROWS
from descant.training.learners import Reads
from descant.training.schedule import Schedule
from descant.validation.splits import Splits

#: One fit of a member: what it reads, its encoder, and itself. A member's fits are averaged.
Fit = tuple[Reads, Encoder | None, Predictor]
#: More of a network's fits would slow predicting by more than they add. Chosen by judgement.
_MOST_AVERAGED = 2


def out_of_fold(schedule: Schedule, learner: str, splits: Splits) -> dict[str, Array]:
    """The outputs of a learner's members for the rows that the splits hold out."""
    folds = [schedule.done[learner, k].outputs for k in range(len(splits.pairs))]
    # A pool that chooses its own size may lack a member in some fold.
    whole = [name for name in folds[0] if all(name in fold for fold in folds)]
    return {name: splits.out_of_fold([fold[name] for fold in folds]) for name in whole}


def row_seconds(schedule: Schedule, n_folds: int) -> dict[str, float]:
    """Each member's seconds for a row as it would be kept, from its quickest fold."""
    seconds: dict[str, float] = {}
    for (name, _), trained in schedule.done.items():
        fits = 1 + len(_averaged_folds(schedule, name, n_folds))
        for member, took in trained.row_seconds.items():
            seconds[member] = min(fits * took, seconds.get(member, np.inf))
    return seconds


def _averaged_folds(schedule: Schedule, learner: str, n_folds: int) -> range:
    """A network's fits differ by chance, so some folds' fits are averaged with that on all the rows."""
    by_chance = isinstance(schedule.learners[learner].estimator, Perceptron) and n_folds > 1
    return range(min(n_folds, _MOST_AVERAGED) if by_chance else 0)


def fit_notes(schedule: Schedule, n_folds: int) -> list[str]:
    notes, planned = [], len(schedule.context.splits.pairs)
    if schedule.n_resumed:
        notes.append(f"Resumed: {schedule.n_resumed:,} finished trainings were not repeated.")
    if 0 < n_folds < planned:
        notes.append(f"There was time for {n_folds} of the {planned} folds.")
    reasons = defaultdict(list)
    for name, reason in schedule.skipped.items():
        reasons[reason].append(name)
    cures = {"out of time": f"out of time; a longer {argument('time_limit')} would include them"}
    return notes + [f"Skipped {listing(n, 12)} ({cures.get(r, r)})." for r, n in reasons.items()]


def held_out_panel(rows: Data, outputs: Mapping[str, Array], positive: Label | None) -> Panel:
    schema, truth = Schema("numbers", tuple(outputs)), rows.truth
    if rows.classes is not None:
        classes = tuple(rows.classes.tolist())
        classes = classes if positive is None else ordered(classes, positive)
        schema = Schema("probabilities", schema.members, classes)
        truth = np.argsort(class_columns(schema, rows.classes))[truth].astype(np.int16)
    given = {} if rows.weights is None else {"weights": pl.Series(rows.weights)}
    weights = per_case_arrays(given, len(rows)).get("weights")
    panel = panel_of(schema, rows.classes, outputs.values())
    return replace(panel, truth=truth, groups=rows.groups, times=rows.times, weights=weights)


def trained_members(
    schedule: Schedule, owners: Mapping[str, str], n_folds: int
) -> dict[str, list[Fit]]:
    """Each member as refitted on all the rows or, failing that, as fitted on each fold."""
    members, encoders = {}, dict[int, Encoder]()
    for name, owner in owners.items():
        refitted = schedule.done.get((owner, ALL_ROWS))
        whole = refitted is not None and name in refitted.members and not refitted.cut_short
        extra = _averaged_folds(schedule, owner, n_folds)
        fits = {
            k: schedule.done[owner, k] for k in ([ALL_ROWS, *extra] if whole else range(n_folds))
        }
        reads = schedule.learners[owner].reads
        members[name] = [
            (reads, fit.encoder and encoders.setdefault(k, fit.encoder), fit.members[name])
            for k, fit in fits.items()
        ]
    return members


def class_columns(schema: Schema, classes: Array) -> Array:
    """For each of a panel's classes, its column in the members' outputs, which have them sorted."""
    return np.searchsorted(classes, np.array(schema.classes, classes.dtype))


def panel_of(schema: Schema, classes: Array | None, outputs: Iterable[Array]) -> Panel:
    """A panel of outputs that are already numbers, or probabilities in the sorted classes."""
    if classes is not None:
        shape, columns = output_shape(len(classes)), class_columns(schema, classes)
        outputs = (shape.from_classes(output[:, columns]) for output in outputs)
    store = np.stack([output.astype(KINDS[schema.kind].dtype) for output in outputs])
    return Panel(schema, store, np.array([np.isnan(one).any() for one in store]))

"""The steps of a fit, in order."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl
import sklearn

from descant.aliases import Array, Label
from descant.errors import DescantError, argument, cause_of, require_range
from descant.panel import Panel
from descant.parallel.executors import Executor, ThreadExecutor
from descant.pools.data import Data, described_rows
from descant.pools.encoder import FeatureTable
from descant.pools.frames import parts_of
from descant.pools.member import Member
from descant.progress import Progress
from descant.reading.encoding import check_size
from descant.reading.estimator_inputs import column_types, frame_library
from descant.reading.estimators import rows_of
from descant.reading.features import table_of
from descant.reading.raw import RawTable, raw_table
from descant.reading.roles import Options, each
from descant.tables.table import Table
from descant.training.drift import drifting_times
from descant.training.jobs import TrainingContext, checked_outputs
from descant.training.learners import Learner, learners_for
from descant.training.out_of_fold import (
    Fit,
    fit_notes,
    held_out_panel,
    out_of_fold,
    row_seconds,
    trained_members,
)
from descant.training.preparing import prepared_rows, readable_columns
from descant.training.schedule import Schedule
from descant.validation.splits import Folds
from descant.workflows.blend_result import Blend
from descant.workflows.blending import blend
from descant.workflows.fitted_model import InputColumns, Model
from descant.workflows.lightening import Learners, latency, within_latency
from descant.workflows.recipe import Recipe

_UNFINISHED = "unfinished-fit"
# What counts as a small fit, and about how long a worker takes to start. Chosen by judgement.
_FEWEST_FOR_PROCESSES, _QUICK_ROWS, _SMALL_CELLS, _STARTING_SECONDS = 300, 1000, 50_000, 2.0


@dataclass(frozen=True)
class Settings:
    """What a fit is asked to do. `EnsembleClassifier` documents these."""

    pool: object = None
    cv: Folds = 5
    seed: int = 0
    positive: Label | None = None
    #: On the clock of time.monotonic.
    deadline: float = np.inf
    checkpoint: Path | None = None
    progress: Progress | None = None
    #: What is passed on to `blend`.
    blending: dict[str, Any] = field(default_factory=dict)
    #: Under a deadline, this is called with a small blend while the workers train, so that the
    #: caller can load what it will need afterwards.
    warm_up: Callable[[Blend], object] = lambda _: None
    follow_drift: bool = True
    max_latency: float | None = None
    #: Codes that stand for a gap.
    missing: tuple[str, ...] = ()
    cascade: bool = False
    #: The clock that latencies are measured on.
    timer: Callable[[], float] = time.perf_counter


def rows_with_features(raw: RawTable) -> tuple[Table, Data]:
    """A raw table's features and the rest, without the rows of weight 0."""
    data, kept = described_rows(len(raw.y), raw.y, raw.classify, raw.weights, raw.groups, raw.times)
    return raw.features if kept is None else raw.features.take(kept), data


def fit_table(table: Table, roles: Options, settings: Settings, executor: Executor) -> Model:
    """Fit on a table that also holds the truth, and the columns that describe its rows."""
    raw = raw_table(table, roles)
    settings = replace(settings, positive=roles.positive, missing=each(roles.missing))
    model = fit_model(*rows_with_features(raw), settings, executor, list(raw.notes))
    schema = replace(model.blend.schema, target_name=table.find(roles.target))
    keys = tuple(filter(None, map(table.find, roles.ids)))
    inputs = replace(model.inputs, id_name=raw.id_name, keys=keys)
    return replace(model, inputs=inputs, blend=replace(model.blend, schema=schema))


def fit_model(
    X: Any, data: Data, settings: Settings, executor: Executor, notes: list[str]
) -> Model:
    """`data` describes the rows of X: its own X is not read."""
    table = table_of(X)
    learners = learners_for(settings.pool, data, table)
    rows = prepared_rows(X, data, learners, settings.missing, notes)
    sample, trains = _checked_sample(rows.data, settings), not all(one.fitted for one in learners)
    if settings.follow_drift and trains and data.times is None and isinstance(settings.cv, int):
        typed = rows if rows.features else readable_columns(table, rows.data)
        rows = replace(
            rows, data=replace(rows.data, times=drifting_times(typed, settings.seed, notes))
        )

    schedule = _schedule(executor, rows, learners, settings)
    with closing(ThreadExecutor(1)) as background:
        if np.isfinite(settings.deadline):  # Compiling kernels at the end could break the limit.
            background.submit(lambda _: settings.warm_up(blend(sample, **settings.blending)))
        ready, n_folds = schedule.cross_validate()
    pool, given, seconds = _held_out(schedule, learners, ready, n_folds, settings, notes)
    owners = {member: name for name in ready for member in pool.members.get(name, ())}
    library = None if table.bare else frame_library(X)
    inputs = InputColumns(tuple(table.names), rows.features, library, types=column_types(X, table))

    def model_of(result: Blend, n_folds: int) -> Model:
        members = given | trained_members(schedule, owners, n_folds)
        return Model(inputs, result, rows.data.classes, {m: members[m] for m in result.members})

    seconds |= row_seconds(schedule, n_folds)
    blending, timed = settings.blending, np.isfinite(settings.deadline)
    if settings.pool is None and not any(map(blending.get, ("prune", "fuse"))):
        # Without a time limit no clock is read, so that a fit is the same from run to run.
        burdens = {
            name: (
                schedule.done[name, 0].n_bytes,
                timed * sum(seconds.get(member, 0) for member in own),
            )
            for name, own in pool.members.items()
        }
        pool = pool.worth_their_burden(burdens, notes)
    if limit := settings.max_latency:
        few = replace(pool.panel.sample(60), truth=None)
        pool = within_latency(
            pool, model_of(blend(few, fuse="mean"), 1), _first_row(X), limit, settings.timer
        )
    if settings.cascade:
        costs = {member: 1e6 * seconds.get(member, 0) for member in pool.panel.members}
        blending = blending | {"cascade": True, "costs": costs}
        notes.append(
            "A member's cost is the microseconds that it took for a row, as measured here."
        )
    result = blend(replace(pool.panel, notes=tuple(notes)), **blending)

    schedule.deadline = settings.deadline
    schedule.refit(dict.fromkeys(owners[member] for member in result.members if member in owners))
    if not limit:
        return model_of(result, n_folds)
    # A member that there was no time to refit has one fold's fit, as a mean of several is slow.
    took = latency(partial(model_of(result, 1).predict, _first_row(X)), settings.timer)
    note = f"One row takes {1000 * took:.2g} ms here, against a limit of {1000 * limit:g} ms."
    return model_of(replace(result, notes=(*result.notes, note)), 1)


def _held_out(
    schedule: Schedule, learners: list[Learner], ready: list[str], n_folds: int,
    settings: Settings, notes: list[str],
) -> tuple[Learners, dict[str, list[Fit]], dict[str, float]]:  # fmt: skip
    """Every learner's predictions for the held-out rows, and the members that came fitted, with
    their seconds for a row.
    """
    data, splits = schedule.context.table.data, schedule.context.splits
    splits = replace(splits, pairs=splits.pairs[:n_folds])
    held = data.take(splits.held_out) if ready else data
    if ready and held.times is None and not isinstance(settings.cv, int):
        held = replace(held, times=splits.periods(len(data)))
    given, found, seconds = _fitted_members(learners, held, schedule.skipped)
    if given:
        notes.append("Members that came fitted are taken never to have seen these rows.")
    found |= {name: out_of_fold(schedule, name, splits) for name in ready}
    notes += fit_notes(schedule, n_folds)
    order = dict.fromkeys([*(learner.name for learner in learners), *ready])
    if not (members := {name: list(found[name]) for name in order if found.get(name)}):
        raise DescantError(f"no member could be trained. {' '.join(notes[-1:])}")
    outputs = {member: found[name][member] for name, own in members.items() for member in own}
    return Learners(held_out_panel(held, outputs, settings.positive), members), given, seconds


def _first_row(X: Any) -> Any:
    if isinstance(X, Table):  # As a caller would give it, and not from a file.
        return pl.DataFrame([X[name].head(1) for name in X.names])
    return rows_of(X, np.arange(1))


def _fitted_members(
    learners: list[Learner], rows: Data, skipped: dict[str, str]
) -> tuple[dict[str, list[Fit]], dict[str, dict[str, Array]], dict[str, float]]:
    """The members that came fitted, by learner their outputs for the rows, and their seconds for one."""
    members, outputs, seconds = dict[str, list[Fit]](), {}, dict[str, float]()
    for learner in (learner for learner in learners if learner.fitted):
        try:
            member = Member.of_fitted(learner.estimator, rows)
            outputs[learner.name], took = checked_outputs({learner.name: member}, rows)
            seconds |= took
            members[learner.name] = [("table", None, member)]
        except Exception as error:  # As for a member that fails to train.
            skipped[learner.name] = cause_of(error)
    return members, outputs, seconds


def _checked_sample(data: Data, settings: Settings) -> Panel:
    """A small made-up panel. On it a misspelt metric is refused now, and not after the training."""
    require_range(argument("max_latency").rstrip("="), settings.max_latency, 1e-9)
    check_size(1, len(data), data.n_classes)
    if len(data) < 4:
        raise DescantError(f"a fit needs four rows or more, but n_samples={len(data)}")
    rows = data.take(np.random.default_rng(0).permutation(len(data))[:60])
    outputs = {f"m{k}": (rows.targets + np.roll(rows.targets, k, axis=0)) / 2 for k in (1, 2, 3)}
    panel = held_out_panel(rows, outputs, settings.positive)
    recipe = Recipe.of(panel, **settings.blending)
    if recipe.fuse is not None and recipe.fuse.takes("neighbours"):
        raise DescantError("to choose members per case, use descant.DynamicSelection")
    return panel


def forget_checkpoints(folder: Path) -> None:
    """Call this once the model is safe."""
    shutil.rmtree(folder / _UNFINISHED, ignore_errors=True)


def _inline_seconds(rows: FeatureTable, settings: Settings) -> float:
    """How long to train in this process before starting others, which takes seconds itself."""
    width = rows.frame.width or rows.data.n_features
    # Under a deadline, only the default pool on a small table is sure to be quick enough.
    quick = settings.pool is None and len(rows.data) <= _QUICK_ROWS
    if len(rows.data) * width > _SMALL_CELLS or (np.isfinite(settings.deadline) and not quick):
        return 0.0
    return np.inf if len(rows.data) < _FEWEST_FOR_PROCESSES else _STARTING_SECONDS


def _schedule(
    executor: Executor, rows: FeatureTable, learners: list[Learner], settings: Settings
) -> Schedule:
    splits = rows.data.splits(settings.cv, settings.seed, overlapping=False)
    if len(splits.held_out) < len(rows.data):  # In time order, the longest past goes first.
        splits = replace(splits, pairs=splits.pairs[::-1])
    context = TrainingContext(rows, splits, settings.seed)
    executor.share(context)
    executor.start(_inline_seconds(rows, settings))
    unfitted = {learner.name: learner for learner in learners if not learner.fitted}
    # The blend needs time too. These seconds are a rough guess.
    held = len(splits.pairs[0][1]) + 5000
    cells = min(len(rows.data), held, 200_000) * max(rows.data.n_classes - 1, 1)
    deadline = settings.deadline - min(
        0.2 + 3e-5 * cells, (settings.deadline - time.monotonic()) / 5
    )
    schedule = Schedule(
        executor, context, unfitted, deadline, settings.progress, settings.pool is None
    )
    if settings.checkpoint is not None:
        common = joblib.hash((rows.fingerprint(), splits, settings.seed, sklearn.__version__))
        folder = settings.checkpoint.absolute() / _UNFINISHED
        parts = (part for learner in learners for part in parts_of(learner.estimator))
        schedule.resume(
            {name: folder / joblib.hash((common, learner)) for name, learner in unfitted.items()},
            [f"{type(p).__module__}.{type(p).__name__}" for p in parts if hasattr(p, "fit")],
        )
    return schedule

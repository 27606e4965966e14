"""One job: train one learner on one fold. This is what the workers run."""

import pickle
import time
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from sklearn.base import clone

from descant.aliases import Array
from descant.errors import cause_of
from descant.pools import Pool
from descant.pools.base import fit_learner
from descant.pools.data import Inputs, Predictor
from descant.pools.encoder import Encoder, FeatureTable
from descant.pools.strong.boosted import Boosting
from descant.pools.strong.perceptron import Perceptron
from descant.serialization.skops_files import model_bytes, read_model
from descant.tables.output import write_files
from descant.training.learners import Learner
from descant.validation.splits import Splits

#: The "fold" whose training rows are all the rows.
ALL_ROWS = -1


@dataclass(frozen=True)
class Trained:
    """A learner's members by name, and their outputs on the held-out rows; or why there are none."""

    members: dict[str, Predictor] = field(default_factory=dict)
    outputs: dict[str, Array] = field(default_factory=dict)
    encoder: Encoder | None = None
    seconds: float = 0.0
    cut_short: bool = False
    error: str | None = None
    #: The size of a default learner's members on the first fold, pickled.
    n_bytes: int = 0
    #: By member, the seconds that it took for each held-out row.
    row_seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingContext:
    """What all the jobs share. `table.data.X` is the table as given, if any learner reads that."""

    table: FeatureTable
    splits: Splits
    seed: int


def train(context: TrainingContext, learner: Learner, fold: int, seconds: float | None) -> Trained:
    start = time.monotonic()
    try:
        with warnings.catch_warnings(action="ignore"):
            trained = _train(context, learner, fold, seconds)
    except Exception as error:  # Any learner may fail in any way, and the others must go on.
        return Trained(error=cause_of(error))
    return replace(trained, seconds=time.monotonic() - start)


def save_checkpoint(trained: Trained, checkpoint: Path) -> None:
    write_files({checkpoint: model_bytes(vars(trained), compress=False)})


def load_checkpoint(checkpoint: Path, trust: list[str]) -> Trained:
    return Trained(**read_model(checkpoint.read_bytes(), checkpoint, trust))


def _train(context: TrainingContext, learner: Learner, fold: int, seconds: float | None) -> Trained:
    data, estimator, encoder = context.table.data, learner.estimator, None
    rows = (np.arange(len(data)), np.arange(1)) if fold == ALL_ROWS else context.splits.pairs[fold]
    if learner.reads == "table":
        known, unseen = map(data.take, rows)
    else:
        encoder, known, unseen = context.table.split(fold, rows, learner.reads == "filled")
    if isinstance(estimator, Boosting | Perceptron):
        estimator = clone(estimator).set_params(seconds=seconds)
    fitted = fit_learner(estimator, known, context.seed, keep_seeds=True)
    members = {learner.name: fitted}
    if isinstance(fitted, Pool):
        names = (f"{learner.name}/{name}" for name in fitted.member_names_)
        own = dict(zip(names, fitted.estimators_, strict=True))
        members = members | own if learner.offers_whole else own
    outputs, row_seconds = checked_outputs(members, unseen)
    n_bytes = len(pickle.dumps(members)) if learner.default and fold == 0 else 0
    cut_short = getattr(fitted, "cut_short_", False)
    return Trained(
        members, outputs, encoder, cut_short=cut_short, n_bytes=n_bytes, row_seconds=row_seconds
    )


def checked_outputs(
    members: dict[str, Predictor], inputs: Inputs
) -> tuple[dict[str, Array], dict[str, float]]:
    """Each member's outputs, and its seconds for a row."""
    outputs, seconds = {}, {}
    for name, member in members.items():
        start, outputs[name] = time.perf_counter(), member.output(inputs)
        seconds[name] = (time.perf_counter() - start) / len(outputs[name])
        if not np.isfinite(outputs[name]).all():
            raise ValueError("it predicts NaN or infinity")
    return outputs, seconds

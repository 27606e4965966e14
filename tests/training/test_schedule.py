"""The scheduler, on a fake clock and with fake training."""

from concurrent.futures import Future

import numpy as np
import polars as pl
import pytest

from descant.parallel.executors import Executor
from descant.pools.data import Data
from descant.pools.encoder import FeatureTable
from descant.pools.strong import strong_learners
from descant.training.jobs import ALL_ROWS, Trained, TrainingContext
from descant.training.learners import Learner
from descant.training.schedule import Schedule

ROWS = 1000
#: Each learner's seconds for a fold, and its error. Each change takes twice as long.
SECONDS = {"boosting": 1.0, "linear": 0.1, "mlp": 2.0}


class FakeTraining(Executor):
    def __init__(self, splits, errors):
        self.now, self.splits, self.errors, self.jobs = 0.0, splits, errors, []

    def submit(self, function, learner, fold, seconds):
        kind, level = learner.name.partition("+")[0], learner.name.count("+")
        self.now += (took := SECONDS[kind] * 2**level)
        self.jobs.append((learner.name, fold))
        noise = np.random.default_rng(list(SECONDS).index(kind)).normal(size=ROWS)
        output = self.errors[kind] * 0.9**level * noise[self.splits.pairs[fold][1]]
        future = Future()
        future.set_result(Trained({learner.name: None}, {learner.name: output}, seconds=took))
        return future


def run(limit, **errors):
    data = Data(np.empty((ROWS, 0)), np.zeros(ROWS))
    context = TrainingContext(FeatureTable(data, pl.DataFrame(), ()), data.splits(5, 0), 0)
    estimators = strong_learners(ROWS, 5, 0)
    learners = {name: Learner(name, estimators[name], "encoded", default=True) for name in SECONDS}
    fake = FakeTraining(context.splits, {"boosting": 1, "linear": 9, "mlp": 9} | errors)
    schedule = Schedule(fake, context, learners, limit, clock=lambda: fake.now)
    ready, n_folds = schedule.cross_validate()
    return ready, n_folds, schedule, fake


def test_with_no_limit_each_learner_gets_each_fold_and_nothing_is_added():
    ready, n_folds, _, fake = run(np.inf)
    assert (ready, n_folds, len(fake.jobs)) == (list(SECONDS), 5, 15)


def test_more_time_buys_stronger_learners_and_leaves_time_to_refit():
    levels = []
    for limit in (30, 100, 1000):
        ready, n_folds, schedule, fake = run(limit)
        schedule.refit([best := max(ready, key=lambda name: name.count("+"))])
        assert n_folds == 5
        assert fake.now <= limit
        assert (best, ALL_ROWS) in fake.jobs
        levels.append(best.count("+"))
    assert levels[0] < levels[1] < levels[2]


@pytest.mark.parametrize("best", ["boosting", "mlp"])
def test_the_time_goes_to_the_learner_that_the_blend_relies_on(best):
    fake = run(200, **{"boosting": 9, "mlp": 9, best: 1})[-1]
    added = [name for name, _ in fake.jobs if "+" in name]
    assert sum(name.startswith(best) for name in added) > 0.6 * len(added)


def test_a_short_limit_skips_the_slow_learner():
    ready, _, schedule, fake = run(12)
    assert (ready, schedule.skipped) == (["boosting", "linear"], {"mlp": "out of time"})
    assert fake.now <= 12

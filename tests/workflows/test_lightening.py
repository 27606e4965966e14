import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression

from descant import DescantError, Panel
from descant.parallel.executors import Executor
from descant.pools.data import Data, described_rows
from descant.pools.strong.forests import PackedForest
from descant.serialization.skops_files import model_bytes, read_model
from descant.workflows.fitting import Settings, fit_model
from descant.workflows.lightening import Learners

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
NOW = [0.0]


class Slow(LinearRegression):
    """It reads one column, and predicting takes `seconds` on the fake clock."""

    def __init__(self, column=0, seconds=0.0):
        super().__init__()
        self.column, self.seconds = column, seconds

    def fit(self, X, y):
        return super().fit(X[:, [self.column]], y)

    def predict(self, X):
        NOW[0] += self.seconds
        return super().predict(X[:, [self.column]])


@pytest.mark.parametrize(
    ("limit", "kept"),
    [(None, {"slow", "quick", "minor"}), (0.03, {"slow", "quick"}), (0.005, {"quick"})],
)
def test_the_members_that_add_most_for_their_time_fit_the_latency(limit, kept):
    pool = {"slow": Slow(0, 0.02), "quick": Slow(1, 0.001), "minor": Slow(2, 0.02)}
    data = described_rows(400, X @ [3, 2, 1] + RNG.normal(size=400), False, None)[0]
    settings = Settings(pool, blending={"fuse": "ridge"}, max_latency=limit, timer=lambda: NOW[0])
    model = fit_model(X, data, settings, Executor(), [])
    before = NOW[0]
    model.predict(X[:1])
    assert set(model.members) == kept
    assert NOW[0] - before <= (limit or np.inf)


def test_a_latency_that_no_member_meets_is_refused():
    settings = Settings([Slow(0, 0.02)], max_latency=0.001, timer=lambda: NOW[0])
    with pytest.raises(DescantError, match=r"quickest model takes 0\.025"):
        fit_model(X, described_rows(400, X[:, 0], False, None)[0], settings, Executor(), [])


@pytest.mark.parametrize(("error", "kept"), [(1, ["small", "large"]), (20, ["small"])])
def test_a_large_or_slow_learner_stays_only_if_it_adds_much(error, kept):
    truth, first, second = np.random.default_rng(1).normal(size=(3, 2000))
    panel = Panel.from_arrays(
        {"small": 9 * truth + first, "large": 9 * truth + error * second}, 9 * truth
    )
    pool = Learners(panel, {name: [name] for name in panel.members})
    for burden in ((10**8, 0), (0, 1e-4)):
        burdens = {"small": (10**5, 0), "large": burden}
        assert list(pool.worth_their_burden(burdens, []).members) == kept


@pytest.mark.parametrize("classes", [None, np.arange(4)])
def test_a_packed_forest_predicts_as_scikit_learns(classes):
    points = X.round(1)
    if classes is None:
        forest, truth = RandomForestRegressor(5, random_state=0), X[:, 0]
    else:  # The rows lack class 1.
        forest, truth = (
            ExtraTreesClassifier(5, min_samples_leaf=3, random_state=0),
            RNG.choice([0, 2, 3], 400),
        )
    data = Data(points, truth, classes)
    packed = PackedForest(forest, task=data.task).fit_data(data)
    new = Data(np.r_[X, points + 0.05], truth)
    if classes is None:
        expected = clone(forest).fit(points, truth - packed.offset_).predict(new.X) + truth.mean()
    else:
        expected = np.insert(clone(forest).fit(points, truth).predict_proba(new.X), 1, 0, axis=1)
    assert_allclose(read_model(model_bytes(packed), "a file").output(new), expected, atol=1e-6)
    packed.jumps_[0] = len(packed.jumps_)
    with pytest.raises(DescantError, match="out of bounds"):
        read_model(model_bytes(packed), "a file")

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from descant import DescantError
from descant.pools.data import Data
from descant.pools.strong.boosted import PackedBoosting, packed
from descant.pools.strong.kernels import _kernel
from descant.pools.strong.perceptron import Perceptron
from descant.serialization.skops_files import model_bytes, read_model


@pytest.mark.parametrize(("objective", "n_classes"), [("l2", 0), ("binary", 2), ("multiclass", 3)])
def test_packed_boosting_predicts_as_lightgbm_does(objective, n_classes):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 600, 3)).round(1)
    y = np.digitize(X.sum(axis=1), [0, 1][: n_classes - 1]) if n_classes else X.sum(axis=1)
    # Only the first column has gaps in training, and LightGBM treats the others' differently.
    X[rng.random(600) < 0.3, 0], new[rng.random(new.shape) < 0.2] = np.nan, np.nan
    new[:2] = [[np.inf], [-np.inf]]
    width = n_classes if n_classes > 2 else 1
    settings = {"objective": objective, "num_class": width, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 20)
    member = PackedBoosting(packed(booster, width), 8 * width, 3, n_classes)
    output = read_model(model_bytes(member), "a file").output(Data(new, y))
    expected = booster.predict(new, num_iteration=8)
    assert_allclose(output[:, 1] if n_classes == 2 else output, expected, atol=1e-9)
    member.trees[3][0] = 10**6
    with pytest.raises(DescantError, match="out of bounds"):
        read_model(model_bytes(member), "a file")


@pytest.mark.parametrize("bins", [0, 8])
def test_the_perceptron_learns_a_product_that_no_linear_model_can(bins):
    X, new = np.random.default_rng(0).normal(size=(2, 1000, 2))
    options = {"steps": 300, "width": 32, "bins": bins, "random_state": 0}
    numbers = Perceptron(task="regression", **options).fit(X, X.prod(axis=1))
    signs = Perceptron(task="classification", **options).fit(X, X.prod(axis=1) > 0)
    assert np.std(numbers.predict(new) - new.prod(axis=1)) < 0.25
    assert np.mean(signs.predict(new) == (new.prod(axis=1) > 0)) > 0.93


@pytest.mark.parametrize("kind", ["laplace", "gaussian"])
def test_the_kernels_are_exponentials_of_the_distances(kind):
    points, centres = np.random.default_rng(0).normal(0, 2, (2, 200, 3))
    distances = cdist(points, centres)
    exponents = distances if kind == "laplace" else distances**2 / 2
    assert_allclose(_kernel(kind, points, centres), np.exp(-exponents), rtol=1e-9, atol=1e-13)


def test_a_perceptron_predicts_many_rows_as_it_does_a_few():
    X = np.random.default_rng(0).normal(size=(5000, 2))
    network = Perceptron(task="regression", steps=20, bins=4).fit(X, X[:, 0])
    assert_allclose(network.predict(X)[::100], network.predict(X[::100]), atol=1e-5)

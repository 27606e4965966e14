"""Inputs on one scale, for the learners that measure distances or follow gradients."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator
from sklearn.neural_network import MLPClassifier, MLPRegressor

from descant.aliases import Array
from descant.pools.data import Data, Inputs
from descant.pools.estimator import Estimator, parameters
from descant.pools.member import View, fit_member

#: Points of the table from values to normal scores. Chosen by judgement.
_KNOTS = 64


class Scaling:
    """Standard scores with their tails pulled in or, if `ranks`, normal scores. A gap becomes 0.

    A two-valued column is not divided by its spread, which would make a rare value an outlier.
    """

    def __init__(self, X: Array, ranks: bool = False) -> None:
        self.knots, self.scores = list[Array](), list[Array]()
        self.centre, self.width = np.zeros(X.shape[1]), np.full(X.shape[1], np.inf)
        for place, column in enumerate(X[:: len(X) // 20_000 + 1].T):
            known = np.sort(column[~np.isnan(column)]).astype(float)
            knots = scores = np.empty(0)
            if len(known) and known[0] < known[-1]:
                two = np.isin(known, known[[0, -1]]).all()
                self.centre[place] = known.mean()
                self.width[place] = np.ptp(known) / 1.5 if two else known.std()
                if ranks and not two:
                    knots = np.unique(known[np.linspace(0, len(known) - 1, _KNOTS).astype(int)])
                    below = np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")
                    scores = ndtri(0.01 + 0.98 * below / (2 * len(known)))
            self.knots.append(knots)
            self.scores.append(scores)

    def __call__(self, X: Array) -> Array:
        standard = ((X - self.centre) / self.width).clip(-1e9, 1e9)
        standard /= np.sqrt(1 + standard * standard / 25)
        for place, (knots, scores) in enumerate(zip(self.knots, self.scores, strict=True)):
            if len(knots):
                standard[:, place] = np.interp(X[:, place], knots, scores)
        return np.nan_to_num(standard).astype(np.float32)


@parameters
class Scaled(Estimator):
    """A learner on scaled inputs and, for numbers, a scaled target; on `max_rows` at most."""

    estimator: BaseEstimator
    _: KW_ONLY
    ranks: bool = False
    max_rows: int | None = None
    task: str | None = None
    random_state: int | None = None

    def _fit(self, data: Data) -> None:
        if self.max_rows and len(data) > self.max_rows:
            data = data.take(np.random.default_rng(0).permutation(len(data))[: self.max_rows])
        self.scaling_, self.centre_, self.width_ = Scaling(data.X, self.ranks), 0.0, 1.0
        truth = data.truth
        if data.classes is None:
            self.centre_, self.width_ = (float(value) for value in data.spread(truth))
            truth = ((truth - self.centre_) / (self.width_ or 1)).astype(np.float32)
        scaled = Data(self.scaling_(data.X), truth, data.classes, data.weights)
        self.member_ = fit_member(self.estimator, scaled, View(), self.random_state or 0)

    def _output(self, X: Any) -> Array:
        return self.centre_ + self.width_ * self.member_.output(Inputs(self.scaling_(X)))


def small_mlp(classify: bool, hidden: int = 32) -> Scaled:
    kind = MLPClassifier if classify else MLPRegressor
    mlp = kind(hidden_layer_sizes=(hidden,), learning_rate_init=0.01, tol=2e-3, max_iter=1000)
    return Scaled(mlp, task="classification" if classify else "regression")

"""A multilayer perceptron in NumPy, with the dropout and the falling step size that scikit-learn's lacks."""

import time
from contextlib import nullcontext
from dataclasses import KW_ONLY
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from descant.aliases import Array
from descant.panel.outputs import output_shape
from descant.parallel.threads import in_threads, one_blas_thread
from descant.pools.data import Data
from descant.pools.estimator import Estimator, Seed, draw_seed, parameters
from descant.pools.scaling import Scaling

#: The most inputs that bins may add, and the rows predicted at a time. Chosen by judgement.
_MOST_BINS, _ROWS_AT_ONCE = 480, 512


@parameters
class Perceptron(Estimator):
    """Hidden layers of SiLU units, trained by AdamW with a step size that rises and then falls to 0.

    With `bins`, it also reads where each number lies among its quantiles. That is the piecewise-linear
    encoding of Gorishniy et al. (2022), which lets a network find sharp steps. After `seconds` it stops
    where it is, and sets `cut_short_`.
    """

    _: KW_ONLY
    width: int = 128
    depth: int = 3
    bins: int = 0
    steps: int = 1000
    batch: int = 256
    rate: float = 0.02
    decay: float = 0.1
    dropout: float = 0.05
    ranks: bool = False
    seconds: float | None = None
    task: str | None = None
    random_state: Seed = None

    def _fit(self, data: Data) -> None:
        deadline = time.monotonic() + (self.seconds or np.inf)
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.scaling_ = Scaling(data.X, self.ranks)
        self.ranking_ = Scaling(data.X, ranks=True) if self.bins else None
        knots = self.ranking_.knots if self.ranking_ else []
        self.binned_ = np.flatnonzero([len(own) > 4 for own in knots])
        self.bins_ = min(self.bins, _MOST_BINS // max(len(self.binned_), 1))
        self.n_classes_, self.centre_, self.spread_ = data.n_classes, 0.0, 1.0
        targets = output_shape(data.n_classes).perfect(data.truth).reshape(len(data), -1)
        if not data.n_classes:
            self.centre_, self.spread_ = (float(value) for value in data.spread(data.truth))
            targets = (targets - self.centre_) / (self.spread_ or 1)
        targets, (scores, places) = targets.astype(np.float32), self._scaled(data.X)
        self.layers_ = self._initial_layers(data, targets.shape[1], rng)
        moments = [np.zeros((2, *layer.shape), np.float32) for layer in self.layers_]
        batch, order, self.cut_short_ = min(self.batch, len(data)), np.empty(0, int), False
        weights = (data.shares * len(data) / batch).astype(np.float32)[:, None]
        for step in range(self.steps):
            order = order if len(order) >= batch else rng.permutation(len(data))
            rows, order = order[:batch], order[batch:]
            inputs, slopes, output = self._forward(scores[rows], places[rows], rng)
            errors = (_probabilities(output) if data.n_classes else output) - targets[rows]
            errors *= weights[rows]
            rate = self.rate * min((step + 1) / (0.05 * self.steps + 1), 1 - step / self.steps)
            for k, layer in reversed(list(enumerate(self.layers_))):
                gradient = inputs[k].T @ errors
                if k:
                    errors = errors @ layer.T
                    errors *= slopes[k - 1]
                layer[:-1] *= 1 - rate * self.decay
                layer -= rate * _adam_step(moments[k], gradient, step + 1)
            if time.monotonic() > deadline:
                self.cut_short_ = True
                break

    def _initial_layers(self, data: Data, n_outputs: int, rng: np.random.Generator) -> list[Array]:
        """Each layer's last row is its bias. The network begins near the constant prediction."""
        n_inputs = data.n_features + len(self.binned_) * self.bins_ + 1
        shapes = list(pairwise([n_inputs, *[self.width] * self.depth, n_outputs]))
        spreads = [(data.n_features + 1) ** -0.5, *[self.width**-0.5] * self.depth]
        layers = [
            x * rng.standard_normal(shape, np.float32)
            for x, shape in zip(spreads, shapes, strict=True)
        ]
        layers[0][data.n_features : -1] *= 0.1
        layers[-1] *= 0.1
        if data.n_classes:
            prior = np.log(data.class_shares + 1e-4)
            layers[-1][-1] = prior - prior.mean() if n_outputs > 1 else prior[1] - prior[0]
        return layers

    def _scaled(self, X: Array) -> tuple[Array, Array]:
        """Each column's scores, and for those that are binned the share of values below."""
        scores = self.scaling_(X)
        return scores, ndtr(self.ranking_(X)[:, self.binned_]) if self.ranking_ else scores[:, :0]

    def _forward(
        self, scores: Array, places: Array, rng: np.random.Generator | None = None
    ) -> tuple[list[Array], list[Array], Array]:
        """Each layer's inputs, the hidden units' slopes if it is training, and the output."""
        middles = np.arange(self.bins_, dtype=np.float32) + 0.5
        bins = (places[:, :, None] * self.bins_ - middles).clip(-0.5, 0.5).reshape(len(scores), -1)
        inputs, slopes = [np.hstack([scores, bins, np.ones((len(scores), 1), scores.dtype)])], []
        for layer in self.layers_[:-1]:
            units = inputs[-1] @ layer
            gate = np.tanh(0.5 * units)
            gate *= 0.5
            gate += 0.5
            units *= gate
            if rng is not None:
                slope = units * (1 - gate)
                slope += gate
                if self.dropout:
                    draws = rng.bit_generator.random_raw(units.size // 8 + 1).view(np.uint8)
                    kept = draws[: units.size].reshape(units.shape) >= round(256 * self.dropout)
                    factor = kept * np.float32(1 / (1 - self.dropout))
                    units *= factor
                    slope *= factor
                slope[:, -1] = 0
                slopes.append(slope)
            units[:, -1] = 1  # The last unit carries the next layer's bias.
            inputs.append(units)
        return inputs, slopes, inputs[-1] @ self.layers_[-1]

    def _output(self, X: Array) -> Array:
        output = np.empty((len(X), self.layers_[-1].shape[1]))

        def work(part: slice) -> None:
            scores, places = self._scaled(X[part])
            for start in range(0, len(scores), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                output[part][rows] = self._forward(scores[rows], places[rows])[2]

        with one_blas_thread() if len(X) > _ROWS_AT_ONCE else nullcontext():
            in_threads(work, len(X), len(X) * self.width * self.depth)
        if not self.n_classes_:
            return self.centre_ + self.spread_ * output[:, 0]
        output = _probabilities(output)
        return output if self.n_classes_ > 2 else np.hstack([1 - output, output])


def _probabilities(logits: Array) -> Array:
    """Of two classes, the second's. They are kept off 0, since subnormal numbers are slow."""
    if logits.shape[1] == 1:
        return 1 / (1 + np.exp(-logits.clip(-25, 25)))
    odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-25))
    return odds / odds.sum(axis=1, keepdims=True)


def _adam_step(moments: Array, gradient: Array, count: int) -> Array:
    mean, squares = moments
    gradient += 1e-15  # So that the moments of an unused input do not decay into subnormal numbers.
    mean += max(0.1, 1 / count) * (gradient - mean)
    squares += max(0.03, 1 / count) * (np.square(gradient) - squares)
    return mean / (np.sqrt(squares) + 1e-7)

"""Kernel ridge regression that learns its own distance."""

import math
from contextlib import nullcontext
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy import linalg
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from descant.aliases import Array
from descant.jit import kernel
from descant.parallel.threads import in_threads, one_blas_thread
from descant.pools.base import Pool
from descant.pools.data import Data, Inputs
from descant.pools.estimator import parameters
from descant.pools.scaling import Scaling

# Sample sizes that bound the time, and the grids that are searched. All were chosen by judgement.
_TRIAL_ROWS, _GRADIENT_ROWS = 400, 400
_WIDTHS = {"gaussian": (0.35, 0.6, 1, 1.8, 3.5), "laplace": (0.5, 1.5, 5)}
#: So many values of the kernel stay in the processor's cache.
_CELLS_AT_ONCE = 1 << 17
_RIDGES = 10.0 ** np.arange(-4, 1.1, 0.5)


def _kernel(kind: str, points: Array, centres: Array, lengths: Array | None = None) -> Array:
    """`lengths` are the centres' squared lengths, if they are known."""
    products = points @ centres.T
    lengths = np.square(centres).sum(axis=1) if lengths is None else lengths
    _from_products(products, np.square(points).sum(axis=1), lengths, kind == "laplace")
    return products


@kernel
def _from_products(products: Array, rows: Array, columns: Array, laplace: bool) -> None:
    """In place. exp(x) is a series for x / 256, squared eight times, in short loops that vectorise.

    Its relative error is below 1e-9, and x stops at -30, since subnormal numbers are slow.
    """
    for i in range(len(products)):
        row, own = products[i], rows[i]
        for j in range(len(row)):
            square = own + columns[j] - 2 * row[j]
            square = 0.0 if square < 0 else square
            distance = math.sqrt(square) if laplace else square / 2
            row[j] = (30.0 if distance > 30 else distance) * (-1 / 256)
        for j in range(len(row)):
            x, x2 = np.float64(row[j]), np.float64(row[j]) ** 2
            high = (1 / 24 + x * (1 / 120)) + x2 * (1 / 720 + x * (1 / 5040))
            total = (1 + x) + x2 * (1 / 2 + x * (1 / 6)) + x2 * x2 * high
            for _ in range(8):
                total *= total
            row[j] = total


class KernelMachine:
    """Least squares on the targets. Class scores become probabilities at a fitted temperature."""

    gives_labels = False

    def __init__(self, kind: str, scaling: Scaling, metric: Array, data: Data) -> None:
        self.kind, self.scaling = kind, scaling
        targets = data.targets.reshape(len(data), -1)
        self.offset = data.shares @ targets
        targets, root = targets - self.offset, np.sqrt(data.shares * len(data))[:, None]
        points = data.X @ metric
        metric = metric / (np.sqrt(points.var(axis=0).sum()) or 1)
        width, ridge = self._settings((data.X @ metric)[:_TRIAL_ROWS], targets[:_TRIAL_ROWS])
        self.metric = (metric / width).astype(np.float32)
        self.centres = data.X @ self.metric
        system = _kernel(kind, self.centres.astype(float), self.centres.astype(float))
        np.fill_diagonal(system, 1 + ridge / root[:, 0] ** 2)
        lower = linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
        self.coefficients = linalg.cho_solve((lower, True), targets, check_finite=False)
        self.sharpness = None
        if data.classes is not None:
            inverse = linalg.lapack.strtri(lower.astype(np.float32), lower=True)[0]
            left_out = targets - self.coefficients / np.square(inverse).sum(axis=0)[:, None]
            self.sharpness = _sharpness(left_out + self.offset, data)

    def _settings(self, points: Array, targets: Array) -> tuple[float, float]:
        """The width and ridge with the least leave-one-out error."""
        errors = {}
        for width in _WIDTHS[self.kind]:
            values, vectors = np.linalg.eigh(_kernel(self.kind, points / width, points / width))
            rotated, squares = vectors.T @ targets, np.square(vectors)
            for ridge in _RIDGES:
                inverse = 1 / (values.clip(0) + ridge)
                misses = vectors @ (inverse[:, None] * rotated) / (squares @ inverse)[:, None]
                errors[width, ridge] = np.square(misses).sum()
        return min(errors, key=errors.__getitem__)

    def gradient_products(self) -> Array:
        """The mean outer product of its gradients: the directions in which the target changes."""
        near = self.centres[:_GRADIENT_ROWS]
        pull = _kernel(self.kind, near, self.centres)
        if self.kind == "laplace":
            distances = -np.log(pull)
            pull /= np.where(distances > 0.01, distances, np.inf)
        total = np.zeros((near.shape[1],) * 2)
        for column in self.coefficients.T.astype(np.float32):
            slopes = pull @ (column[:, None] * self.centres) - (pull @ column)[:, None] * near
            total += slopes.T @ slopes
        return self.metric @ total @ self.metric.T

    def output(self, inputs: Inputs) -> Array:
        points, centres = self.scaling(inputs.X) @ self.metric, self.centres.astype(float)
        points, scores = points.astype(float), np.empty((len(points), self.coefficients.shape[1]))
        lengths, step = np.square(centres).sum(axis=1), 1 + _CELLS_AT_ONCE // len(centres)

        def work(part: slice) -> None:
            for start in range(part.start, part.stop, step):
                rows = slice(start, min(start + step, part.stop))
                scores[rows] = (
                    _kernel(self.kind, points[rows], centres, lengths) @ self.coefficients
                )

        with one_blas_thread() if len(points) > step else nullcontext():
            in_threads(work, len(points), len(points) * len(centres))
        scores += self.offset
        return scores[:, 0] if self.sharpness is None else softmax(self.sharpness * scores, axis=1)


def _sharpness(scores: Array, data: Data) -> float:
    def loss(log: float) -> float:
        own = log_softmax(np.exp(log) * scores, axis=1)[np.arange(len(data)), data.truth]
        return -data.shares @ own

    return float(np.exp(minimize_scalar(loss, bounds=(0, 3.2), options={"xatol": 0.02}).x))


@parameters
class Kernels(Pool):
    """Kernel ridge regression, again and again, each time stretching the directions that mattered.

    This follows the recursive feature machines of Radhakrishnan et al. (2024). The members are the
    fits at the `rounds` listed. Beyond `max_rows`, it trains on a sample.
    """

    _: KW_ONLY
    kernel: str = "laplace"
    rounds: Any = (0, 1, 2)
    diagonal: bool = False
    ranks: bool = False
    max_rows: int = 3000

    def _fit(self, data: Data) -> None:
        data = data.take(self._rng().permutation(len(data))[: self.max_rows])
        scaling, metric = Scaling(data.X, self.ranks), np.eye(data.n_features)
        data = Data(scaling(data.X), data.truth, data.classes, data.weights)
        machines = [KernelMachine(self.kernel, scaling, metric, data)]
        for _ in range(max(self.rounds)):
            products = machines[-1].gradient_products()
            values, vectors = np.linalg.eigh(
                np.diag(np.diag(products)) if self.diagonal else products
            )
            metric = vectors * np.sqrt(values.clip(0) + 1e-3 * values.mean() + 1e-30)
            machines.append(KernelMachine(self.kernel, scaling, metric, data))
        self._keep([machines[r] for r in self.rounds], names=list(map(str, self.rounds)))

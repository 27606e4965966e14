"""Prediction-powered inference: a mean from few labels and many predictions (Angelopoulos et al. 2023).

The estimate is the mean prediction, plus the mean error on the labelled cases. Each of those is predicted
by a fit that did not see its label (Zrnic & Candès 2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from descant.aliases import Array
from descant.validation.intervals import student

#: The prior variances that are tried for each block of features, over the variance of the noise.
#: Fits are averaged by their evidence. Chosen by judgement.
_PRIORS = (1e-4, 0.03, 0.3)
#: The prior variance of the first feature, the judges' mean, is large enough to shrink it little.
_FIRST_PRIOR = 2.0
#: A stratum's variance is shrunk toward the others' with the weight of so many labels. By judgement.
_POOLED_LABELS = 2
#: Heavy tails lower the degrees of freedom no further than this. By judgement.
_FEWEST_DEGREES = 10


@dataclass(frozen=True)
class Design:
    """How the labelled cases were drawn. Each array has an entry for every case."""

    labelled: Array
    #: The strata that each get a mean, and the units that are independent, both numbered from 0.
    strata: Array
    units: Array
    weights: Array

    @property
    def n_strata(self) -> int:
        return int(self.strata.max()) + 1

    def means(self, values: Array, among: Array | float = 1.0) -> Array:
        """Each stratum's mean of values, over the cases that `among` marks. NaN if there are none."""
        weights = self.weights * among
        mass = np.bincount(self.strata, weights)
        return np.bincount(self.strata, weights * values) / np.where(mass > 0, mass, np.nan)

    def influence(self, values: Array, among: Array | float = 1.0) -> Array:
        """What each case adds to the error of its stratum's mean."""
        weights = self.weights * among
        mass = np.bincount(self.strata, weights).clip(1e-300)[self.strata]
        return weights / mass * (values - np.nan_to_num(self.means(values, among))[self.strata])


def cross_fitted(first: Array, blocks: Sequence[Array], truth: Array, design: Design) -> Array:
    """Ridge predictions, up to a constant for each stratum. A labelled case's leaves its unit out.

    `first` is (cases,), and each block is (cases, features).
    """
    X, rows = np.column_stack([first, *blocks]), np.flatnonzero(design.labelled)
    strata = np.unique(design.strata[rows], return_inverse=True)[1]
    known = np.column_stack([X[rows], truth[rows]])
    sums = np.zeros((strata.max() + 1, known.shape[1]))
    np.add.at(sums, strata, known)
    known -= (sums / np.bincount(strata)[:, None])[strata]
    A, y, freedom = known[:, :-1], known[:, -1], len(rows) - len(sums)
    if freedom < 2 or not y.any():
        return np.zeros(len(X))
    gram, moment, evidence, inverses = A.T @ A, A.T @ y, [], []
    for priors in product(_PRIORS, repeat=len(blocks)):
        variances = np.repeat([_FIRST_PRIOR, *priors], [1, *(block.shape[1] for block in blocks)])
        inverses.append(np.linalg.inv(system := gram + np.diag(1 / variances)))
        size = np.linalg.slogdet(system)[1] + np.log(variances).sum()
        evidence.append(-(size + freedom * np.log(y @ y - moment @ inverses[-1] @ moment)) / 2)
    shares = np.exp(evidence - np.max(evidence))
    inverse = np.tensordot(shares / shares.sum(), inverses, 1)
    predictions, errors, leverage = X @ (inverse @ moment), y - A @ (inverse @ moment), A @ inverse
    units = np.unique(design.units[rows], return_inverse=True)[1]
    left_out = errors / (1 - (leverage * A).sum(axis=1))
    for unit in np.flatnonzero(np.bincount(units) > 1):
        own = np.flatnonzero(units == unit)
        # Woodbury's identity, so that the system has a row for each feature and not for each case.
        system = np.eye(A.shape[1]) - A[own].T @ leverage[own]
        left_out[own] = errors[own] + leverage[own] @ np.linalg.solve(
            system, A[own].T @ errors[own]
        )
    predictions[rows] -= left_out - errors
    return predictions


@dataclass(frozen=True)
class Means:
    """An entry for each stratum."""

    values: Array
    variances: Array
    degrees: Array
    skewness: Array
    #: The part of the variance that more labels would not remove.
    floor: Array
    #: (strata, strata): the correlations of the errors, where units span strata.
    correlations: Array

    def reach(self) -> Array:
        """Half the width of each 95% interval."""
        return np.array(list(map(student, self.degrees))) * np.sqrt(self.variances)

    def shift(self) -> Array:
        """How far each interval's middle lies above its value (Johnson 1978).

        A sample that lacks the rare large errors has both a wrong mean and too small a variance.
        """
        return self.skewness * np.sqrt(self.variances) * (2 * student(np.inf) ** 2 + 1) / 6

    def difference(self, a: int, b: int) -> tuple[float, float]:
        """The first mean less the second, and half the width of that interval."""
        pair = self.variances[[a, b]]
        variance = pair.sum() - 2 * self.correlations[a, b] * np.sqrt(pair.prod())
        degrees = pair.sum() ** 2 / max((pair**2 / self.degrees[[a, b]]).sum(), 1e-300)  # Welch's.
        return float(self.values[a] - self.values[b]), student(degrees) * float(np.sqrt(variance))


def powered_means(predictions: Array, truth: Array, design: Design, shares: bool) -> Means:
    """With `shares`, the truth is 0 or 1. With predictions of 0, these are the labels' own means."""
    from scipy.sparse import coo_array

    labelled, strata = design.labelled, design.strata
    errors = np.where(labelled, truth - predictions, 0)
    values = design.means(predictions) + design.means(errors, labelled)

    def by_unit(influence: Array) -> "coo_array":
        return coo_array((influence, (strata, design.units))).tocsr()

    counts = np.bincount(strata, labelled)
    n_units = np.asarray((by_unit(labelled * 1.0) > 0).sum(axis=1))
    of_all = by_unit(design.influence(predictions))
    totals = of_all + by_unit(design.influence(errors, labelled))
    products, freedom = (totals @ totals.T).toarray(), (n_units - 1).clip(0)
    variances = np.diag(products) * n_units / freedom.clip(1)
    extra = _POOLED_LABELS * (design.n_strata > 1)
    pooled = (freedom * counts) @ variances / max(freedom.sum(), 1) / counts.clip(1)
    variances = (freedom * variances + extra * pooled) / (freedom + extra).clip(1)
    if shares:
        # Judges that were never wrong on n labels may still be wrong 3 times in n.
        variances += 2 / (1 + variances * counts**2) / counts.clip(1) ** 2
    variances[(counts == 0) | (freedom.sum() == 0)] = np.nan
    spread = np.sqrt(np.diag(products)).clip(1e-150)
    # A correlation from few units is uncertain, and one too high would make a difference look sure.
    trust = (freedom / (freedom + 5)) ** 0.5
    correlations = products / np.outer(spread, spread) * np.outer(trust, trust)
    skewness = totals.power(3).sum(axis=1) / spread**2 / spread.clip(1e-100)
    floor = of_all.power(2).sum(axis=1)
    # Satterthwaite's: a variance that rests on a few large errors has fewer degrees of freedom.
    unevenness = totals.power(4).sum(axis=1) / (spread**2).clip(1e-150) ** 2 - 1 / n_units.clip(1)
    degrees = np.minimum(freedom + extra, (2 / unevenness.clip(1e-12)).clip(_FEWEST_DEGREES))
    return Means(values, variances, degrees.clip(1), skewness, floor, correlations)

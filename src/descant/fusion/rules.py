"""Fixed rules on the members' outputs (Kittler et al. 1998)."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from descant.aliases import Array
from descant.docstrings import with_shared_parameters
from descant.errors import require_range
from descant.fusion.averaging import between_grades, equally_weighted, from_logs
from descant.fusion.fitted import Fusion, accept, class_shares, normalised
from descant.fusion.quantiles import quantile_rule
from descant.panel import Panel

#: The least probability in a product, so that no member has a veto. Chosen by judgement.
_FLOOR = 1e-6


class OrderStatistic(Fusion):
    """The lowest or highest output, or the mean after cutting a share off each end; per class."""

    form: ClassVar[str] = "order_statistic"
    rule: Literal["min", "max", "trimmed"]
    cut: Annotated[float, Field(ge=0, le=0.5)] = 0

    def _combine(self, block: Panel) -> Array:
        if block.kind.ordered:
            ratings = np.append(block.grade_values, np.nan)[block.values]
            return between_grades(self._statistic(ratings), block)
        if block.classes:
            return normalised(self._statistic(block.probabilities()))
        return self._statistic(block.values)

    def _statistic(self, outputs: Array) -> Array:
        if self.rule == "trimmed":
            return self._trimmed(np.sort(outputs, axis=0))
        return (np.fmin if self.rule == "min" else np.fmax).reduce(outputs).astype(float)

    def _trimmed(self, ranked: Array) -> Array:
        count = (~np.isnan(ranked)).sum(axis=0)  # The absent sort last.
        first = np.minimum((self.cut * count + 1e-9).astype(int), (count - 1) // 2)
        last = count - 1 - first
        places = np.arange(len(ranked)).reshape(-1, *[1] * count.ndim)
        taken = (first <= places) & (places <= last)
        return np.where(taken, ranked, 0).sum(axis=0, dtype=float) / (last - first + 1)


class Product(Fusion):
    """p ∝ Π p_i, times prior^(1 - M) if `use_prior`, over the M members present."""

    form: ClassVar[str] = "product"
    use_prior: bool

    def _combine(self, block: Panel) -> Array:
        logs = np.nansum(np.log(np.maximum(block.probabilities(), _FLOOR)), axis=0, dtype=float)
        if self.use_prior:
            shares = class_shares(self.prior, block.n_classes)
            logs += (1 - block.present.sum(axis=0))[:, None] * np.log(shares)
        return from_logs(logs)


def _statistic(name: str, panel: Panel, rule: str, cut: float = 0) -> Fusion:
    accept(name, panel)
    return equally_weighted(OrderStatistic, panel, rule=rule, cut=cut)


@with_shared_parameters()
def median(panel: Panel) -> Fusion:
    """The median of the members present. Class probabilities are then scaled to sum to 1.

    Parameters
    ----------
    {panel}

    Returns
    -------
    Fusion
        The fitted combiner.

    Examples
    --------
    >>> panel = Panel.from_arrays([[1.5], [2.5], [90.0]], task="regression")
    >>> median(panel).apply(panel).tolist()
    [2.5]
    """
    if panel.levels:
        return quantile_rule(panel, "median")
    return _statistic("median", panel, "trimmed", 0.5)


@with_shared_parameters()
def trimmed_mean(panel: Panel, cut: float = 0.2) -> Fusion:
    """The mean without the share `cut` of the members at each end, rounded down.

    Parameters
    ----------
    {panel}
    cut : float
        The share of the members to leave out at each end, up to 0.5.

    Returns
    -------
    Fusion
        The fitted combiner.

    Examples
    --------
    >>> panel = Panel.from_arrays([[1.5], [2.5], [90.5]], task="regression")
    >>> trimmed_mean(panel, cut=0.4).apply(panel).round(2).tolist()
    [2.5]
    """
    require_range("cut", cut, 0, 0.5)
    return _statistic("trimmed_mean", panel, "trimmed", cut)


@with_shared_parameters()
def minimum(panel: Panel) -> Fusion:
    """The lowest output; for classes, each class's lowest probability, scaled to sum to 1.

    Parameters
    ----------
    {panel}

    Returns
    -------
    Fusion
        The fitted combiner.

    Examples
    --------
    >>> panel = Panel.from_arrays([[1.5], [2.5], [90.5]], task="regression")
    >>> minimum(panel).apply(panel).round(2).tolist()
    [1.5]
    """
    return _statistic("min", panel, "min")


@with_shared_parameters()
def maximum(panel: Panel) -> Fusion:
    """The highest output; for classes, each class's highest probability, scaled to sum to 1.

    Parameters
    ----------
    {panel}

    Returns
    -------
    Fusion
        The fitted combiner.

    Examples
    --------
    >>> panel = Panel.from_arrays([[1.5], [2.5], [90.5]], task="regression")
    >>> maximum(panel).apply(panel).round(2).tolist()
    [90.5]
    """
    return _statistic("max", panel, "max")


@with_shared_parameters()
def product(panel: Panel, prior: bool = False) -> Fusion:
    """The product of the probabilities, each taken as at least 1e-6, scaled to sum to 1.

    Parameters
    ----------
    {panel}
    prior : bool
        Whether to count the class shares once, and not once for each member.

    Returns
    -------
    Fusion
        The fitted combiner.

    Examples
    --------
    >>> panel = Panel.from_arrays([[0.2], [0.4], [0.9]])
    >>> product(panel).apply(panel).round(4).tolist()
    [0.6]
    """
    accept("product", panel)
    return equally_weighted(Product, panel, use_prior=prior)

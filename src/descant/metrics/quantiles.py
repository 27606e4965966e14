"""Scores of quantile forecasts that come as plain arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from descant.aliases import Array
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError
from descant.panel.quantiles import checked_levels, pinball_losses

_documented = with_shared_parameters(
    forecasts="""y : array-like of shape (cases,)
        The truth. A case whose truth or forecast is NaN is left out.""",
    predictions="""predictions : array-like of shape (cases, levels)
        The forecasts.""",
    quantiles="""quantiles : sequence of float
        The level of each column.""",
    weights="""weights : array-like, optional
        Case weights.""",
)


@_documented
def pinball(
    y: ArrayLike,
    predictions: ArrayLike,
    quantiles: Sequence[float],
    weights: ArrayLike | None = None,
) -> float:
    """The pinball loss, max(τ · (y - q), (τ - 1) · (y - q)), as a mean over levels τ and cases.

    Parameters
    ----------
    {forecasts}
    {predictions}
    {quantiles}
    {weights}

    Returns
    -------
    float
        Lower is better.

    Examples
    --------
    >>> pinball([10], [[6, 14]], [0.25, 0.75])
    1.0
    """
    truth, values, levels, shares = _checked(y, predictions, quantiles, weights)
    return float(shares @ pinball_losses(np.array(levels), truth, values))


@_documented
def wis(
    y: ArrayLike,
    predictions: ArrayLike,
    quantiles: Sequence[float],
    weights: ArrayLike | None = None,
) -> float:
    """The weighted interval score (Bracher et al. 2021), which is twice the pinball loss.

    Parameters
    ----------
    {forecasts}
    {predictions}
    {quantiles}
    {weights}

    Returns
    -------
    float
        Lower is better. For a median alone, it is the absolute error.

    Examples
    --------
    >>> wis([10], [[7]], [0.5])
    3.0
    """
    return 2 * pinball(y, predictions, quantiles, weights)


@_documented
def coverage(
    y: ArrayLike,
    predictions: ArrayLike,
    quantiles: Sequence[float],
    weights: ArrayLike | None = None,
) -> dict[float, float]:
    """How often the truth lies in each central interval, its ends included.

    Parameters
    ----------
    {forecasts}
    {predictions}
    {quantiles}
    {weights}

    Returns
    -------
    dict of float to float
        For each pair of levels τ and 1 - τ, the share that the interval should cover, and the share
        that it does. The narrowest is first.

    Examples
    --------
    >>> coverage([10, 20], [[6, 14], [6, 14]], [0.25, 0.75])
    {0.5: 0.5}
    """
    truth, values, levels, shares = _checked(y, predictions, quantiles, weights)
    column = dict(zip(levels, values.T, strict=True))
    return {
        round(1 - 2 * low, 6): float(shares @ ((column[low] <= truth) & (truth <= column[high])))
        for low in sorted(levels, reverse=True)
        if low < 0.5 and (high := round(1 - low, 6)) in column
    }


def _checked(
    y: ArrayLike, predictions: ArrayLike, quantiles: Sequence[float], weights: ArrayLike | None
) -> tuple[Array, Array, tuple[float, ...], Array]:
    truth, values, levels = (
        np.asarray(y, float),
        np.asarray(predictions, float),
        checked_levels(quantiles),
    )
    if values.shape != (*truth.shape, len(levels)) or truth.ndim != 1:
        raise DescantError(
            f"predictions must have the shape {(truth.size, len(levels))}, not {values.shape}"
        )
    known = ~np.isnan(truth) & ~np.isnan(values).any(axis=1)
    shares = (np.ones(len(truth)) if weights is None else np.asarray(weights, float))[known]
    if not shares.sum() > 0:
        raise DescantError("no case has both a forecast and the truth")
    return truth[known], values[known], levels, shares / shares.sum()

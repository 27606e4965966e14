"""Columns that give the truth away."""

import numpy as np

from descant.aliases import Array

#: With fewer cases, a good member may be right on all of them. Chosen by judgement.
LEAK_CASES = 50
LEAK = "it equals the truth on every case, rounding aside, which is a leak"


def is_error_of(values: Array, predicted: Array, truth: Array) -> bool:
    """Whether a column is worked out from a prediction and the truth: a residual, or right or wrong."""
    both = ~np.isnan(values + predicted + truth)
    size, error = np.abs(values[both]), np.abs(predicted - truth)[both]
    forms = (error, error**2, error > 0.5, error < 0.5) if both.any() else ()
    return any(np.abs(size - form).mean() <= 0.02 * size.mean() for form in forms)


def copies_truth(values: Array, truth: Array, rounded: bool = False) -> bool:
    """Whether numbers or class indices, NaN where missing, equal the truth wherever both exist.

    With `rounded`, so does the truth rounded up, down or to the nearest, to any step.
    """
    both = ~np.isnan(values + truth)
    if (
        2 * both.sum() < np.isfinite(values).sum()
    ):  # It also answers cases whose truth nobody knows.
        return False
    values, known = values[both], truth[both]
    # Always giving the commonest class is no leak, and nor is being right on a few chosen cases.
    if len(known) < max(LEAK_CASES, np.isfinite(truth).sum() / 2) or not np.ptp(known):
        return False
    if np.allclose(values, known, rtol=1e-7, atol=0):
        return True
    if not rounded or np.abs(values - known).max() > np.ptp(known) / 3:
        return False
    # Rounding keeps the truth's order, merges some of its values, and moves them by up to a step.
    levels, order = np.unique(values), np.lexsort((-values, known))
    if not 3 <= len(levels) < len(np.unique(known)) or (np.diff(values[order]) < 0).any():
        return False
    steps = np.diff(levels)
    return bool(steps.min() / 4 <= np.abs(values - known).max() <= steps.max())

"""What explains a blend: why members were dropped, what size buys, and how well it is calibrated."""

from dataclasses import dataclass

import numpy as np

from descant.diversity import error_correlation
from descant.jit import one_blas_thread
from descant.panel import Array, Panel
from descant.workflows.blending import Blend, Training

_SAMPLE_CASES = 20_000
_SAMPLE_CELLS = 1 << 23
_MOST_IN_HEATMAP = 500
#: A near-duplicate differs from a kept member by less than this share of that member's error.
_NEAR = 0.1
#: A weak member is further from a perfect score than the best by this share, and than most kept.
_WEAK = 0.2


@dataclass(frozen=True)
class Calibration:
    """Bins of held-out cases: the mean prediction in each, what was observed, and its error."""

    predicted: Array
    observed: Array
    standard_error: Array


def sample(panel: Panel, most: int = _SAMPLE_CASES) -> Panel:
    """The panel, or as many of its cases as a picture needs."""
    if panel.n_cases <= most:
        return panel
    return panel.take(np.sort(np.random.default_rng(0).choice(panel.n_cases, most, replace=False)))


def drop_reasons(blend: Blend, training: Training) -> dict[str, str]:
    """Why each dropped member was dropped, in the panel's order."""
    metric, scores = training.recipe.metric, training.member_scores
    best = scores[training.best_member]
    perfect = metric.bounds[metric.greater_is_better]
    room = abs(best - perfect) if np.isfinite(perfect) else abs(best)
    typical = np.median([metric.sign * scores[name] for name in blend.members])
    twins = _near_duplicates(training.panel, list(blend.members))
    full = len(blend.members) == training.recipe.max_members

    def reason(name: str) -> str:
        if name in training.set_aside:
            return training.set_aside[name]
        if name in twins:
            return f"near-duplicate of {twins[name]}"
        if metric.sign * scores[name] > max(metric.sign * best + _WEAK * room, typical):
            return "too weak"
        return "adds less than those kept" if full else "adds nothing"

    return {name: reason(name) for name in training.panel.members if name not in blend.members}


def _near_duplicates(panel: Panel, kept: list[str]) -> dict[str, str]:
    if panel.has_gaps:
        return {}
    width = panel.n_members * max(panel.n_classes - 1, 1)
    panel = sample(panel, max(200, _SAMPLE_CELLS // width))
    outputs = panel.outputs()
    truth = panel.y if outputs.ndim == 2 else panel.y[:, None] == np.arange(panel.n_classes)
    errors = (outputs - truth).reshape(panel.n_members, -1).astype(float)
    own = errors[[panel.members.index(name) for name in kept]]
    sizes = np.square(own).sum(axis=1)
    distances = np.square(errors).sum(axis=1)[:, None] + sizes - 2 * errors @ own.T
    nearest = distances.argmin(axis=1)
    close = distances.min(axis=1) < _NEAR**2 * sizes[nearest]
    return {panel.members[i]: kept[nearest[i]] for i in np.flatnonzero(close)}


def size_curve(blend: Blend, training: Training) -> dict[int, float]:
    """The cross-validated score when each fold's blend is cut down to at most so many members."""
    recipe, held_out, panel = training.recipe, training.held_out, training.panel
    largest = max(len(blend.members), *(len(fusion.members) for fusion in held_out.fusions))
    sizes = {size for size in (1, 2, 3, 4, 6, 8, 12, 20, 50, 100, 500) if size < largest}
    predictions: dict[int, list[Array]] = {size: [] for size in sorted(sizes, reverse=True)}
    with one_blas_thread():
        for (train, held), fusion in zip(training.splits.pairs, held_out.fusions, strict=True):
            known, unseen = sample(panel.take(train)), panel.take(held)
            for size, parts in predictions.items():
                fusion = recipe.cut(known, fusion, size)
                parts.append(recipe.scorable(fusion.apply(unseen), recipe.decide(known, fusion)))
    curve = {
        size: held_out.score(recipe.metric, np.concatenate(p)) for size, p in predictions.items()
    }
    return dict(sorted((curve | {largest: blend.estimate.score}).items()))


def likeness(blend: Blend, training: Training) -> tuple[tuple[str, ...], Array]:
    """The error correlations of the kept members and, as far as they fit, the best of the rest."""
    scores, sign = training.member_scores, training.recipe.metric.sign
    ranked = sorted(scores, key=lambda name: (name not in blend.members, sign * scores[name]))
    shown = sample(training.panel.select(ranked[:_MOST_IN_HEATMAP]))
    return shown.members, error_correlation(shown)


def calibration(training: Training) -> Calibration:
    """With more than two classes, this is of the probability of the likeliest class."""
    panel, predicted = training.held_out.panel, training.held_out.output
    observed = panel.y.astype(float)
    if predicted.ndim == 2:
        predicted, observed = predicted.max(axis=1), (predicted.argmax(axis=1) == panel.y) * 1.0
    count = int(np.clip(len(observed) // 30, 2, 10))
    edges = np.quantile(predicted, np.arange(1, count) / count)
    if panel.classes:  # Even steps, where there are cases, show the rare confident or unsure ones.
        edges = np.arange(1, count) / count if np.ptp(predicted) > 0.6 else edges
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    weights = panel.case_weights
    mass = np.bincount(bins, weights)
    mean, seen = (np.bincount(bins, values * weights) / mass for values in (predicted, observed))
    misses = np.bincount(bins, np.square((observed - predicted) * weights))
    return Calibration(mean, seen, np.sqrt(misses) / mass)

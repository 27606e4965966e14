"""The truth's mean, from a few labels and many cases that judges have answered."""

import math
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from descant.aliases import Array, Label
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError, argument, listing, require_range
from descant.panel import Panel
from descant.parallel.threads import one_blas_thread
from descant.tables.columns import as_series
from descant.tables.table import match_name
from descant.validation.intervals import student
from descant.validation.powered import Design, Means, cross_fitted, powered_means
from descant.workflows.judged import (
    Judged,
    key_offsets,
    quantities,
    require_random_sample,
    units_of,
)

#: With fewer labels no interval can be trusted. Chosen by judgement.
FEWEST_LABELS = 10
#: Every pair gets a difference, so their number is limited.
MOST_SYSTEMS = 200


@dataclass(frozen=True)
class Mean:
    """An estimate, and its 95% interval. All are NaN for a system with no label."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimated(Mean):
    """The mean truth, or the share of one class, for all the cases or for one system."""

    by: Label | None
    class_: Label | None
    #: What the labels would give without the judges, and the judges without the labels.
    labels_only: Mean
    judges_only: float
    n_cases: int
    n_labels: int
    #: How many further labels would have narrowed the labels' own interval as much as the judges do.
    labels_worth: int
    #: How many further labels would give the interval this width. None if more cases are needed too.
    width: float
    labels_needed: int | None


@dataclass(frozen=True)
class Difference(Mean):
    """The first system's figure less the second's."""

    first: Label
    second: Label
    class_: Label | None


@dataclass(frozen=True)
class Evaluation:
    """Estimates of the truth's mean, and the differences between systems."""

    estimates: list[Estimated]
    differences: list[Difference]
    n_judges: int
    #: Of the first quantity, on the labelled cases: the judges' mean, and the truth.
    labelled: tuple[Array, Array] = field(repr=False, compare=False)
    notes: tuple[str, ...] = ()


@with_shared_parameters()
def evaluate(
    panel: Panel, *, by: str | ArrayLike | None = None, width: float | None = None
) -> Evaluation:
    """Estimate the mean rating or the pass rate, by prediction-powered inference on a blend of the judges.

    The labelled cases must be a random sample, of each system if there are several. The intervals are
    for cases like these, and hold however biased the judges are.

    Parameters
    ----------
    panel : Panel
        The judges' answers on all the cases, with the truth for some.
    by : str or array-like, optional
        Each case's system: the values, or the name of a column of the key. By default, the column that
        the panel was read with as `by`.
    width : float, optional
        The width of interval for which to count the labels needed. By default, half of each one's own.

    Returns
    -------
    Evaluation
        `estimates`, each with a `value`, `low` and `high`, and the systems' `differences`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.normal(3, 1, 2000)
    >>> judges = truth + 0.5 + rng.normal(0, 0.5, (3, 2000))
    >>> (found,) = evaluate(Panel.from_arrays(judges, np.r_[truth[:100], [np.nan] * 1900])).estimates
    >>> found.low < 3 < found.high, round(found.judges_only, 1)
    (True, 3.5)
    """
    if not isinstance(panel, Panel):
        raise DescantError("evaluate takes a Panel: see descant.read_panel and Panel.from_frame")
    if panel.levels:
        raise DescantError(
            "evaluate takes labels, ratings or numbers, but this panel holds quantiles"
        )
    if panel.truth is None:
        raise DescantError(
            f"evaluate needs some cases' truth: name its column with {argument('target')}"
        )
    require_range(argument("width").rstrip("="), width, 1e-12)
    notes = [
        note for note in panel.notes if "predicted from earlier" not in note and "folds" not in note
    ]
    names, strata = _systems(panel, by)
    panel = panel.fetched().select(np.flatnonzero(panel.answers()))
    labelled = panel.has_truth & (panel.case_weights > 0)
    design = Design(labelled, strata, units_of(panel, notes), panel.case_weights)
    if labelled.sum() < FEWEST_LABELS or len(np.unique(design.units[labelled])) < 2:
        raise DescantError(
            f"{labelled.sum():,} cases have the truth. An interval needs {FEWEST_LABELS} or more, in two "
            "groups or more: label more, drawn at random"
        )
    judged, offsets = list(quantities(panel)), key_offsets(panel, strata)
    require_random_sample(judged, design, names)
    if unlabelled := [names[k] for k in np.flatnonzero(np.bincount(strata, labelled) == 0)]:
        notes.append(
            f"No case of {listing(unlabelled)} is labelled, so the judges' bias there is unknown."
        )
    estimates, differences = list[Estimated](), list[Difference]()
    for one in judged:
        with one_blas_thread():
            first, others = one.features()
            predictions = cross_fitted(first, [others, *offsets], one.truth, design)
        means, alone = (
            powered_means(x, one.truth, design, one.label is not None)
            for x in (predictions, 0 * first)
        )
        estimates += _estimates(one, design, names, means, alone, width)
        for pair in combinations(np.flatnonzero(means.variances >= 0).tolist(), 2):
            a, b = sorted(pair, key=lambda k: -means.values[k])
            value, reach = min(
                means.difference(a, b), alone.difference(a, b), key=lambda found: found[1]
            )
            differences.append(
                Difference(value, value - reach, value + reach, names[a], names[b], one.label)
            )
    pairs = judged[0].mean[labelled], judged[0].truth[labelled]
    return Evaluation(estimates, differences, panel.n_members, pairs, tuple(notes))


def _systems(panel: Panel, by: str | ArrayLike | None) -> tuple[list, Array]:  # type: ignore[type-arg]
    """The systems' names in sorted order, and each case's place among them."""
    layout = panel.schema.layout
    if by is None:
        by = next(
            (column.name for column in (layout.columns if layout else ()) if column.role == "by"),
            None,
        )
    if by is None:
        return [None], np.zeros(panel.n_cases, int)
    if isinstance(by, str):
        columns = {
            c.name: c for frame in (panel.keys, panel.features) if frame is not None for c in frame
        }
        if (name := match_name(by, columns)) is None:
            raise DescantError(
                f"the panel holds no column {by!r}. Read it with by={by!r}, or give its values"
            )
        column = columns[name]
    else:
        column = as_series(by, "by")
    if len(column) != panel.n_cases or column.has_nulls():
        raise DescantError(
            f"{argument('by')} must give a value for each of the {panel.n_cases:,} cases"
        )
    if (count := column.n_unique()) > MOST_SYSTEMS:
        raise DescantError(
            f"{argument('by')} has {count:,} values, and the limit is {MOST_SYSTEMS}"
        )
    column = column.cast(pl.String) if column.dtype.is_temporal() else column
    return column.unique().sort().to_list(), column.rank("dense").to_numpy().astype(int) - 1


def _estimates(
    judged: Judged, design: Design, names: list[Label | None], means: Means, alone: Means, width: float | None
) -> list[Estimated]:  # fmt: skip
    found, by_judges, is_share = [], design.means(judged.mean), judged.label is not None
    sizes, counts = (
        np.bincount(design.strata),
        np.bincount(design.strata, design.labelled).astype(int),
    )
    shifts, own_shifts = means.shift(), alone.shift()
    for k, (reach, own_reach) in enumerate(zip(means.reach(), alone.reach(), strict=True)):
        own = _interval(alone.values[k], own_shifts[k], own_reach, is_share)
        both = _interval(means.values[k], shifts[k], reach, is_share)
        helps = both.high - both.low < own.high - own.low
        best, source = (both, means) if helps else (own, alone)
        wanted, needed, worth = width or (best.high - best.low) / 2, None, 0
        if helps and reach:
            worth = round(counts[k] * max((own_reach / reach) ** 2 - 1, 0))
        if best.high - best.low <= wanted:
            needed = 0
        elif (room := (wanted / 2 / student(np.inf)) ** 2 - source.floor[k]) > 0:
            total = math.ceil(counts[k] * (source.variances[k] - source.floor[k]) / room)
            needed = max(total - int(counts[k]), 1) if total <= sizes[k] else None
        found.append(
            Estimated(
                best.value, best.low, best.high, names[k], judged.label, own, float(by_judges[k]),
                int(sizes[k]), int(counts[k]), worth, wanted, needed,
            )
        )  # fmt: skip
    return found


def _interval(value: float, shift: float, reach: float, is_share: bool) -> Mean:
    """A share's interval that would pass 0 or 1 ends there."""
    if np.isnan(reach):
        return Mean(np.nan, np.nan, np.nan)
    value = float(np.clip(value, 0, 1) if is_share else value)
    low, high = np.clip(
        [value + shift - reach, value + shift + reach], *((0, 1) if is_share else (-np.inf, np.inf))
    ).tolist()
    return Mean(value, low, high)

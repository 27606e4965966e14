"""Figures. Each function draws on the Matplotlib axis that it is given."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from descant.aliases import Array
from descant.reporting.formatting import printable
from descant.workflows.diagnosis import Calibration

INK, ACCENT, WARM, GREY = "#1d2433", "#1f6feb", "#c2570c", "#8b93a1"
#: About as many names as fit along the largest heatmap.
_MOST_LABELS = 45


def label(text: object, longest: int = 26) -> str:
    """A user's text, short enough for an axis, and never read as mathematics."""
    text = printable(text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    return text.replace("$", r"\$")


def legend(ax: Axes, columns: int = 3) -> None:
    """Put the legend above the plot, where it hides nothing."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, fontsize=9, borderaxespad=0.2)


def score_by_size(
    ax: Axes, curve: Mapping[int, float], single: float, kept: int, title: str
) -> None:
    """The cross-validated score against the number of members."""
    sizes = list(curve)
    ax.axhline(single, color=WARM, linestyle="--", label="best single member")
    _score_curve(ax, sizes, list(curve.values()), kept, "members", title)
    ticks = [size for size in sizes[:-1] if size < 0.85 * sizes[-1] or sizes[-1] <= 10] + sizes[-1:]
    ax.set_xticks(ticks)
    ax.xaxis.set_minor_locator(NullLocator())


def score_by_cost(
    ax: Axes, frontier: Mapping[float, float], spent: float, budget: float, title: str
) -> None:
    """The cross-validated score against the budget."""
    if np.isfinite(budget):
        ax.axvline(budget, color=WARM, linestyle="--", label=f"budget ({budget:g})")
    _score_curve(ax, list(frontier), list(frontier.values()), spent, "cost", title)


def _score_curve(
    ax: Axes, limits: Sequence[float], scores: Sequence[float], kept: float, unit: str, title: str
) -> None:
    ax.plot(limits, scores, "o-", color=ACCENT, label="blend")
    ax.axvline(kept, color=GREY, linestyle=":", label=f"kept ({kept:g})")
    if 0 < 10 * limits[0] < limits[-1]:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel=f"{unit}, at most", ylabel=label(title, 50))
    legend(ax)


def calibration(ax: Axes, bins: Calibration, predicted: str, observed: str) -> None:
    """What was observed against what was predicted, with two standard errors."""
    ends = np.quantile([bins.predicted, bins.observed], [0, 1])
    ax.plot(ends, ends, color=GREY, linestyle="--", label="perfect")
    errors = 2 * bins.standard_error
    ax.errorbar(bins.predicted, bins.observed, errors, fmt="o-", color=ACCENT, label="blend")
    if ends[0] >= 0 and ends[1] <= 1:
        low, high = ax.get_ylim()
        ax.set_ylim(max(low, -0.03), min(high, 1.03))
    ax.set(xlabel=label(predicted, 50), ylabel=label(observed, 50))
    legend(ax)


def heatmap(
    ax: Axes,
    matrix: Array,
    members: Sequence[str],
    marked: Collection[str] = (),
    title: str = "correlation of errors",
) -> None:
    """Error correlations, with similar members side by side under their dendrogram."""
    size, order = len(members), np.arange(len(members))
    if size > 1:
        distances = squareform(1 - np.nan_to_num(matrix), checks=False).clip(0)
        tree = hierarchy.linkage(distances, "average")
        order = hierarchy.leaves_list(tree)
        _dendrogram(ax.inset_axes((0, 1.01, 1, 0.12), xlim=(-0.5, size - 0.5)), tree, order)
    lowest = min(np.nanmin(matrix, initial=1.0), 0.9)
    palette, lowest = ("RdBu_r", -1) if lowest < -0.2 else ("Reds", lowest)
    colours = colormaps[palette].with_extremes(bad="#c9ced6")
    image = ax.imshow(
        matrix[np.ix_(order, order)], colours, vmin=lowest, vmax=1, interpolation="none"
    )
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0.25, 0.025, 0.5)), label=title)
    names = [members[i] for i in order.tolist()]
    ticks: list[int] = []
    for i, name in enumerate(names):
        crowded = ticks and i - ticks[-1] < size / _MOST_LABELS
        if size <= _MOST_LABELS or ((name in marked or not marked) and not crowded):
            ticks.append(i)
    ax.set_yticks(ticks, [label(names[i]) for i in ticks], fontsize=8)
    ax.set_xticks(ticks, [label(names[i]) for i in ticks], fontsize=8, rotation=90)
    for texts in (ax.get_xticklabels(), ax.get_yticklabels()):
        for i, text in zip(ticks, texts, strict=True):
            if names[i] in marked:
                text.set(color=ACCENT, fontweight="bold")
    ax.grid(False)


def _dendrogram(ax: Axes, tree: Array, order: Array) -> None:
    """SciPy's own recurses, and fails on a chain of a thousand members."""
    places, heights = list(np.argsort(order)), np.r_[np.zeros(len(order)), tree[:, 2]]
    xs, ys = [], []
    for (a, b), height in zip(tree[:, :2].astype(int), tree[:, 2], strict=True):
        xs += [places[a], places[a], places[b], places[b], np.nan]
        ys += [heights[a], height, height, heights[b], np.nan]
        places.append((places[a] + places[b]) / 2)
    ax.plot(xs, ys, color=INK, linewidth=0.6)
    ax.axis("off")

"""The report of an evaluation, and its figures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from descant.aliases import Array
from descant.reporting import evaluation_summary
from descant.reporting.figures import ACCENT, GREY, WARM, label, legend
from descant.reporting.page import Report, picture, render
from descant.workflows.evaluating import Evaluation

_MOST_ROWS = 40


def evaluation_page(evaluation: Evaluation) -> Report:
    rows = min(len(evaluation.estimates), _MOST_ROWS)
    return render(
        "evaluation.html",
        evaluation=evaluation,
        text=evaluation_summary,
        intervals=picture(_intervals, evaluation, size=(8, 0.9 + 0.3 * rows)),
        agreement=picture(
            _agreement, *evaluation.labelled, evaluation_summary.quantity(evaluation.estimates[0])
        ),
    )


def _intervals(ax: Axes, evaluation: Evaluation) -> None:
    shown = sorted(evaluation.estimates, key=lambda one: np.nan_to_num(-one.value, nan=np.inf))[
        :_MOST_ROWS
    ]
    rows = np.arange(len(shown))
    for name, means, shift, colour in (
        ("labels and judges", shown, -0.13, ACCENT),
        ("labels alone", [one.labels_only for one in shown], 0.13, GREY),
    ):
        value, low, high = np.array([(mean.value, mean.low, mean.high) for mean in means]).T
        ax.errorbar(
            value,
            rows + shift,
            xerr=[value - low, high - value],
            fmt="o",
            color=colour,
            ms=4,
            label=name,
        )
    ax.plot([one.judges_only for one in shown], rows, "x", color=WARM, label="judges alone")
    ax.set_yticks(
        rows, [label(evaluation_summary.name_of(one, evaluation)) for one in shown], fontsize=9
    )
    ax.set_ylim(len(shown) - 0.4, -0.6)
    if shown[0].class_ is not None:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend(ax)


def _agreement(ax: Axes, judges: Array, truth: Array, quantity: str) -> None:
    edges = np.quantile(judges, np.linspace(0, 1, np.clip(len(judges) // 15, 3, 9))[1:-1])
    bins = np.unique(np.searchsorted(edges, judges), return_inverse=True)[1]
    counts = np.bincount(bins)
    said, seen = (np.bincount(bins, values) / counts for values in (judges, truth))
    errors = np.sqrt(np.bincount(bins, (truth - seen[bins]) ** 2)) / counts
    ax.axline((said[0], said[0]), slope=1, color=GREY, linestyle="--", label="no bias")
    ax.errorbar(said, seen, 2 * errors, fmt="o-", color=ACCENT, label="labelled cases")
    ax.set(
        xlabel=label(f"{quantity}, by the judges", 50),
        ylabel=label(f"{quantity}, by the labels", 50),
    )
    legend(ax)

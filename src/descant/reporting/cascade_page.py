"""The report of a cascade, and its figures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from descant.reporting import cascade_summary
from descant.reporting.figures import ACCENT, GREY, INK, WARM, label, legend
from descant.reporting.page import Report, picture, render
from descant.workflows.blend_result import Blend
from descant.workflows.expected_score import FULL_BLEND, CascadeEstimate, Frontier

_MOST_NAMED = 12


def cascade_page(blend: Blend, cascade: CascadeEstimate) -> Report:
    return render(
        "cascade.html",
        blend=blend,
        cascade=cascade,
        text=cascade_summary,
        frontier=blend.frontier
        and picture(_frontier, blend, cascade, blend.frontier, size=(9, 4.6)),
        stages=picture(_stages, cascade, size=(5.2, 0.8 + 0.24 * len(cascade.order))),
    )


def _frontier(ax: Axes, blend: Blend, cascade: CascadeEstimate, frontier: Frontier) -> None:
    estimate, cost, sign = blend.estimate, cascade.cost, 1 if blend.greater_is_better else -1
    assert estimate is not None
    members = sorted(frontier.members.items(), key=lambda item: -sign * item[1][1])
    even = len({price for price, _ in frontier.members.values()}) == 1
    # At one cost, the weak members would only squeeze the frontier into a line.
    members = members[:5] if even else members
    ax.plot(
        *np.transpose([point for _, point in members]),
        "o",
        color=GREY,
        ms=5,
        label="single members",
    )
    for name, point in members[: 1 if even else _MOST_NAMED]:
        ax.annotate(label(name), point, (4, -9), textcoords="offset points", fontsize=8, color=INK)
    ax.plot(*np.transpose(frontier.cascades), ".-", color=ACCENT, alpha=0.6, label="other cascades")
    ax.plot(cascade.full_cost, blend.baselines[FULL_BLEND], "s", color=WARM, label="full blend")
    up, across = (
        np.nan_to_num([[x.score - x.low], [x.high - x.score]], posinf=0) for x in (estimate, cost)
    )
    ax.errorbar(cost.score, estimate.score, up, across, "o", color=ACCENT, label="this cascade")
    costs = [cascade.full_cost, *(point[0] for _, point in members)]
    if 0 < 8 * min(costs) < max(costs):
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="mean cost of a case", ylabel=label(blend.metric, 50))
    legend(ax, 4)


def _stages(ax: Axes, cascade: CascadeEstimate) -> None:
    ax.barh(range(len(cascade.order)), cascade.reached, color=ACCENT)
    ax.set_yticks(range(len(cascade.order)), map(label, cascade.order), fontsize=9)
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(PercentFormatter(1))

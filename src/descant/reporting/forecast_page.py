"""The reports of a backtest and of a blend of quantiles, and their figures."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, PercentFormatter

from descant.aliases import Array
from descant.panel import Panel
from descant.panel.quantiles import centre
from descant.panel.series import horizon_names, series_names
from descant.reporting import blend_summary, forecast_summary
from descant.reporting.figures import ACCENT, GREY, INK, WARM, label, legend
from descant.reporting.formatting import TextTable
from descant.reporting.page import Report, picture, render
from descant.validation.splits import periods
from descant.validation.timing import answered_at
from descant.workflows.forecast_scores import ForecastScores

if TYPE_CHECKING:
    from descant.workflows.backtesting import Backtest
    from descant.workflows.blend_result import Blend
    from descant.workflows.diagnosis import Training

_MOST_SERIES, _MOST_MEMBERS, _MOST_PERIODS, _MOST_TIMES = 6, 40, 120, 150


def backtest_page(backtest: "Backtest") -> Report:
    text, weights = forecast_summary, forecast_summary.mean_shares(backtest)
    return _page(
        backtest.details, backtest.panel, backtest.output, backtest.shares,
        headline=text.headline(backtest), verdicts=[text.verdict(backtest)], good=backtest.gain.low > 0,
        tables=[text.rules_table(backtest), text.members_table(backtest.details, weights)],
        procedure="", notes=backtest.notes,
    )  # fmt: skip


def quantile_blend_page(blend: "Blend", training: "Training") -> Report:
    scores, held_out, text = training.forecast_scores, training.held_out, blend_summary
    by_fold = [dict(zip(f.members, f.weights, strict=True)) for f in held_out.fusions]
    weights = np.array([[own.get(name, 0) for name in scores.panel.members] for own in by_fold])
    shares = weights[held_out.fold] * scores.panel.present.T
    heads = ("", text.metric_title(blend), "95% interval")
    return _page(
        scores, scores.panel, scores.output, shares / shares.sum(axis=1, keepdims=True).clip(1e-300),
        headline=text.headline(blend),
        verdicts=[text.verdict(blend), forecast_summary.against_median(scores)],
        good=scores.gain_over_median.low > 0,
        tables=[
            TextTable("What to expect at later origins", heads, text.score_rows(blend)),
            forecast_summary.members_table(scores, blend.members),
        ],
        procedure=text.procedure(blend), notes=blend.notes,
    )  # fmt: skip


def _page(
    scores: ForecastScores, panel: Panel, output: Array, shares: Array, **words: object
) -> Report:
    """`panel`, `output` and `shares` may have cases with no truth, which `scores` lacks."""
    names = series_names(panel)
    series = np.full(panel.n_cases, "") if names is None else names.to_numpy()
    distinct, inverse = np.unique(series, return_inverse=True)
    sizes = np.bincount(inverse, np.nan_to_num(np.abs(centre(output, panel.levels))))
    fans = [
        picture(_fan, panel.take(rows), output[rows], distinct[k], size=(5.2, 2.7))
        for k in np.argsort(-sizes, kind="stable")[:_MOST_SERIES]
        for rows in [np.flatnonzero(inverse == k)]
    ]
    rows = min(len(scores.members), _MOST_MEMBERS)
    return render(
        "forecast.html",
        fans=fans,
        n_series=len(distinct),
        coverage=picture(_coverage, scores),
        gain=picture(_running_gain, scores),
        skill=picture(_skill, scores, size=(8, 1 + 0.17 * rows)),
        weights=picture(_weights, panel, shares, size=(9, 1 + 0.17 * rows)),
        **words,
    )


def _times(panel: Panel) -> Array:
    return panel.positions if panel.times is None else panel.times


def _time_axis(ax: Axes, times: Array) -> None:
    if times.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _fan(ax: Axes, panel: Panel, output: Array, name: str) -> None:
    """Fans that do not overlap, from the latest origin back."""
    times, rounds, start = _times(panel), [], None
    shown = times >= np.unique(times)[-_MOST_TIMES:][0]
    origins = np.zeros(panel.n_cases) if panel.origins is None else panel.origins
    horizons = horizon_names(panel)
    if (
        horizons is not None and horizons.n_unique() == 1
    ):  # One band then runs through all the origins.
        origins = np.zeros(panel.n_cases)
    for origin in np.unique(origins[shown])[::-1]:
        rows = np.flatnonzero(shown & (origins == origin))
        if start is None or times[rows].max() < start:
            rounds.append(rows[np.argsort(times[rows], kind="stable")])
            start = times[rows].min()
    pairs = dict.fromkeys(
        int(np.abs(np.array(panel.levels) - aim).argmin()) for aim in (0.025, 0.25)
    )
    for rows in rounds:
        for low in pairs:
            ax.fill_between(
                times[rows],
                output[rows, low],
                output[rows, -1 - low],
                color=ACCENT,
                alpha=0.2,
                lw=0,
            )
        ax.plot(times[rows], centre(output[rows], panel.levels), color=ACCENT, linewidth=1.2)
    known = np.flatnonzero(shown & panel.has_truth)
    known = known[np.unique(times[known], return_index=True)[1]]
    ax.plot(times[known], panel.take(known).y, ".-", color=INK, linewidth=0.7, markersize=3)
    ax.set_title(label(name, 50), loc="left", fontsize=10)
    _time_axis(ax, times)


def _coverage(ax: Axes, scores: ForecastScores) -> None:
    """Central intervals or, if the levels do not pair up, the share below each quantile."""
    central = len(scores.coverage_of(scores.output)) > 1
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", label="perfect")
    for name, output, colour in (("median", scores.median, WARM), ("blend", scores.output, ACCENT)):
        shares: Mapping[float, float] = scores.coverage_of(output)
        if not central:
            below = np.average(scores.panel.y[:, None] <= output, 0, scores.panel.weights)
            shares = dict(zip(scores.panel.levels, below, strict=True))
        ax.plot(list(shares), list(shares.values()), "o-", color=colour, markersize=4, label=name)
    ax.set(xlabel="interval's level" if central else "quantile's level")
    ax.set(ylabel="truths inside it" if central else "truths at or below it")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    legend(ax)


def _running_gain(ax: Axes, scores: ForecastScores) -> None:
    panel, metric = scores.panel, scores.metric
    times, period = np.unique(_times(panel), return_inverse=True)
    gains = metric.finish(
        metric.terms(panel.y, scores.median) - metric.terms(panel.y, scores.output)
    )
    running = np.bincount(period, gains * panel.case_weights).cumsum() / panel.case_weights.sum()
    picks = np.unique(np.linspace(0, len(times) - 1, 400).astype(int))
    ax.axhline(0, color=GREY, linestyle="--")
    ax.plot(times[picks], running[picks], color=ACCENT, label="gain so far")
    if np.isfinite([(gain := scores.gain_over_median).low, gain.high]).all():
        ax.plot(times[[-1, -1]], [gain.low, gain.high], "_-", color=INK, label="95% interval")
    ax.set(ylabel=f"{metric.name} saved, per forecast")
    _time_axis(ax, times)
    legend(ax)


def _skill(ax: Axes, scores: ForecastScores) -> None:
    members = dict(list(scores.members.items())[:_MOST_MEMBERS])
    losses = np.clip([skill.relative_loss for skill in members.values()], 0.25, 4)
    sizes = [8 + 50 * skill.answered for skill in members.values()]
    ax.axvline(1, color=WARM, linestyle="--", label="members' median")
    if median := scores.score_of(scores.median):
        ax.axvline(scores.score_of(scores.output) / median, color=ACCENT, label="blend")
    ax.scatter(losses, range(len(members)), sizes, color=INK, zorder=3)
    ax.set(
        xscale="log",
        xlabel=f"{scores.metric.name} over the median's",
        ylim=(len(members) - 0.5, -0.5),
    )
    low, high = ax.get_xlim()
    ticks = [x for x in (0.25, 0.5, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, 4) if low <= x <= high]
    ax.set_xticks(ticks, [f"{x:g}" for x in ticks])
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_yticks(range(len(members)), map(label, members), fontsize=8)
    legend(ax)


def _weights(ax: Axes, panel: Panel, shares: Array) -> None:
    origins = panel.positions if (answered := answered_at(panel)) is None else answered
    period = periods(origins, _MOST_PERIODS)
    members = np.argsort(-shares.sum(axis=0), kind="stable")[:_MOST_MEMBERS]
    grid = np.array([np.bincount(period, shares[:, i]) for i in members]) / np.bincount(period)
    grid[np.array([np.bincount(period, panel.present[i]) == 0 for i in members])] = np.nan
    colours = colormaps["Blues"].with_extremes(bad="#d9dce1")
    image = ax.imshow(grid, cmap=colours, vmin=0, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="share of the weight", pad=0.02, aspect=30)
    ticks = np.unique(np.linspace(0, period.max(), 6).astype(int))
    starts = (origins[period == k].min() for k in ticks)
    ax.set_xticks(
        ticks, [str(x)[:10] if origins.dtype.kind == "M" else f"{x:,.0f}" for x in starts]
    )
    ax.set_yticks(range(len(members)), [label(panel.members[i]) for i in members], fontsize=8)
    ax.set(xlabel="origin" if answered is not None else "case")
    ax.grid(False)

"""Quantile forecasts in sentences and tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich.console import Console

from descant.reporting.formatting import TextTable, counted, interval_text, number
from descant.reporting.terminal import say, show_notes, show_table

if TYPE_CHECKING:
    from descant.workflows.backtesting import Backtest
    from descant.workflows.forecast_scores import ForecastScores


def show_backtest(console: Console, backtest: "Backtest") -> None:
    say(console, f"{headline(backtest)}.", "bold")
    say(console, verdict(backtest), "green" if backtest.gain.low > 0 else "yellow")
    console.print()
    show_table(console, rules_table(backtest))
    show_table(console, members_table(backtest.details, mean_shares(backtest)), 10)
    show_notes(console, backtest.notes)


def headline(backtest: "Backtest") -> str:
    panel = backtest.panel
    return (
        f"Backtest of {counted(panel.n_members, 'member')} on {counted(panel.n_cases, 'forecast')} "
        f"by rule {backtest.settings.rule}"
    )


def verdict(backtest: "Backtest") -> str:
    text = f"With truths arriving {backtest.feed}, it scores {number(backtest.score)} in wis."
    if backtest.settings.rule_name != "median":
        text += f" {against_median(backtest.details)}"
    if waiting := int((~backtest.panel.has_truth).sum()):
        text += f" Forecasts with no truth yet are made, but not scored: {waiting:,}."
    return text


def against_median(scores: "ForecastScores") -> str:
    gain, median = scores.gain_over_median, scores.score_of(scores.median)
    share = f", or {abs(gain.score) / median:.1%}" if median else ""
    size = f"{number(abs(gain.score), digits=2)} in {scores.metric.name}{share}"
    text = f"It is {'ahead of' if gain.score >= 0 else 'behind'} the members' median by {size}"
    text += f" (95% interval of the gain {interval_text(gain, True, 2)})"
    text += ", which could be chance." if gain.low <= 0 <= gain.high else "."
    covered = scores.coverage_of(scores.output)
    for level in shown_intervals(covered):
        text += f" Its {100 * level:g}% interval covers {covered[level]:.0%} of the truths."
    return text


def shown_intervals(coverage: Mapping[float, float], most: int = 2) -> list[float]:
    """Those nearest to 50% and to 95%, or the second alone."""
    nearest = (min(coverage, key=lambda x: abs(x - aim)) for aim in (0.5, 0.95)[-most:] if coverage)
    return list(dict.fromkeys(nearest))


def rules_table(backtest: "Backtest") -> TextTable:
    shown, rows = shown_intervals(backtest.coverage), []
    for rule, score in sorted(backtest.scores.items(), key=lambda item: item[1]):
        covered = backtest.details.coverage_of(backtest.outputs_by_rule[rule])
        rows.append((rule, number(score), *(f"{covered[x]:.1%}" for x in shown)))
    heads = ("rule", "wis", *(f"{100 * x:g}% interval covers" for x in shown))
    return TextTable("The rules on the same forecasts", heads, rows)


def mean_shares(backtest: "Backtest") -> dict[str, float]:
    return dict(zip(backtest.panel.members, backtest.shares.mean(axis=0).tolist(), strict=True))


def members_table(scores: "ForecastScores", weights: Mapping[str, float]) -> TextTable:
    shown = shown_intervals(scores.coverage_of(scores.output), 1)
    rows = [
        (
            name,
            f"{weights.get(name, 0):.3f}",
            f"{skill.answered:.0%}",
            number(skill.relative_loss, digits=3),
            *(f"{skill.coverage[x]:.0%}" for x in shown),
        )
        for name, skill in sorted(scores.members.items(), key=lambda item: -weights.get(item[0], 0))
    ]
    heads = ("member", "weight", "forecast", f"{scores.metric.name} over the median's")
    return TextTable("Members", (*heads, *(f"{100 * x:g}% covers" for x in shown)), rows)

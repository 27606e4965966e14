"""A replay of quantile forecasts, origin by origin."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError
from descant.fusion import skill
from descant.fusion.quantiles import by_fixed_rule
from descant.fusion.rolling import known_bounds, roll
from descant.metrics import Metric, resolve
from descant.online.feeds import plan_feed
from descant.online.settings import Settings
from descant.online.times import Length
from descant.panel import Panel
from descant.validation.intervals import Interval
from descant.validation.timing import KnownTruths, in_time_order
from descant.workflows.forecast_file import forecast_table
from descant.workflows.forecast_scores import ForecastScores


@dataclass(frozen=True, eq=False)
class Backtest:
    """What a rule would have forecast at each origin, from the truths that were known then."""

    settings: Settings
    #: The cases in order of origin, and where each of the input's went.
    panel: Panel = field(repr=False)
    places: Array | slice = field(repr=False)
    known: KnownTruths = field(repr=False)
    #: In order of origin: (cases, levels), and (cases, members) shares of the weight.
    output: Array = field(repr=False)
    shares: Array = field(repr=False)
    #: How truths arrived, in words.
    feed: str
    notes: tuple[str, ...] = ()

    @property
    def predictions(self) -> Array:
        """(cases, levels), in the input's order. NaN marks a case that no member forecast."""
        return self.output[self.places]

    def to_frame(self) -> pl.DataFrame:
        """The forecasts in the input's layout."""
        return forecast_table(self.panel.take(self.places), self.predictions)

    @cached_property
    def metric(self) -> Metric:
        return resolve(None, self.panel)

    @cached_property
    def scored(self) -> Array:
        return _scored(self.panel)

    @cached_property
    def details(self) -> ForecastScores:
        return ForecastScores(self.panel.take(self.scored), self.output[self.scored], self.metric)

    @property
    def score(self) -> float:
        """The mean weighted interval score."""
        return self.details.score_of(self.details.output)

    @property
    def coverage(self) -> dict[float, float]:
        """By the share that each central interval should cover, the share that it did."""
        return self.details.coverage_of(self.details.output)

    @property
    def gain(self) -> Interval:
        """How much lower the score is than that of the members' median."""
        return self.details.gain_over_median

    @cached_property
    def outputs_by_rule(self) -> dict[str, Array]:
        """The scored forecasts of this rule, and then of the median and the mean."""
        outputs = {self.settings.rule_name: self.output}
        outputs |= {n: _fixed(n, self.known) for n in ("median", "mean") if n not in outputs}
        return {name: output[self.scored] for name, output in outputs.items()}

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: self.details.score_of(x) for name, x in self.outputs_by_rule.items()}


def backtest(panel: Panel, settings: Settings, delay: Length | None) -> Backtest:
    if not len(_scored(panel)):
        raise DescantError("no case that was forecast has the truth")
    panel, places = in_time_order(panel)
    feed, words = plan_feed(panel, settings, delay)
    known, notes = KnownTruths(panel, feed.labels), list(panel.notes)
    if settings.rule_name == "auto":
        output, shares, *_, scope, _ = roll(known)
        notes += [f"By the end, the weights differed by {scope}."] * bool(scope)
    else:
        output = _fixed(settings.rule_name, known)
        shares = skill.shares_of(np.ones(panel.n_members), panel.present)
    if silent := np.count_nonzero(~panel.present.any(axis=0)):
        notes.append(f"Cases that no member forecast are left out: {silent:,}.")
    return Backtest(settings, panel, places, known, output, shares, words, tuple(notes))


def _scored(panel: Panel) -> Array:
    """The cases that have a forecast, the truth and some weight."""
    return np.flatnonzero(panel.has_truth & panel.present.any(axis=0) & (panel.case_weights > 0))


def _fixed(rule: str, known: KnownTruths) -> Array:
    return by_fixed_rule(rule, known.panel.values, known.panel.levels).clip(*known_bounds(known))

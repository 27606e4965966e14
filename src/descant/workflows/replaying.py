"""A time-ordered panel, run as if live."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from descant.aliases import Array, Label
from descant.catalog import configure, methods
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError, argument
from descant.metrics import Metric
from descant.online.feeds import plan_feed
from descant.online.settings import PARAMETERS, WINDOW, Settings
from descant.online.stream import Feed, Run, long_series, run_by_series
from descant.online.times import Length, cases_or_time
from descant.panel import Panel
from descant.panel.kinds import NUMBERS, PROBABILITIES
from descant.validation.timing import in_time_order
from descant.workflows.backtesting import Backtest, backtest
from descant.workflows.predicting import table_of


@dataclass(frozen=True, eq=False)
class Replay:
    """What an `OnlineBlend` would have answered. Per-case results are in the input's row order."""

    settings: Settings
    #: The cases in time order, and where each of the input's rows went.
    panel: Panel = field(repr=False)
    places: Array | slice = field(repr=False)
    due: Feed = field(repr=False)
    run: Run = field(repr=False)
    #: How labels arrived, in words.
    feed: str

    @property
    def output(self) -> Array:
        """The fused number, the second of two classes' probability, or all the probabilities."""
        return self.run.output[self.places]

    @property
    def probabilities(self) -> Array:
        if not self.panel.classes:
            raise DescantError("a replay of numbers has no probabilities: use predictions")
        return self.panel.output_shape.per_class(self.output)

    @property
    def predictions(self) -> Array:
        if not self.panel.classes:
            return self.output
        return self.panel.decode(self.settings.decide(self.output))

    def to_frame(self) -> pl.DataFrame:
        """The answers with their keys, as `descant replay` writes them."""
        return table_of(self.panel.take(self.places), self.predictions, self.output)

    @property
    def metric(self) -> Metric:
        return self.settings.metric

    @cached_property
    def known(self) -> Array:
        """In time order, the cases that have the truth, whether or not it arrived in time."""
        return np.flatnonzero(self.panel.has_truth)

    @cached_property
    def labelled(self) -> Panel:
        return self.panel.labelled()

    @property
    def score(self) -> float:
        """The log loss or RMSE of the answers as they were given."""
        return self.score_of(self.run.output)

    def score_of(self, output: Array) -> float:
        return self.metric.score(self.labelled.y, output[self.known], self.labelled.weights)

    def benefits_of(self, output: Array) -> Array | None:
        """Each known case's benefit less cost, if those were given."""
        cost, benefit = self.settings.cost, self.settings.benefit
        if cost is None or benefit is None:
            return None
        flagged = output[self.known] >= self.settings.threshold
        return flagged * (benefit * self.labelled.y - cost) * self.labelled.case_weights

    @property
    def net_benefit(self) -> float | None:
        """benefit · true positives - cost · cases flagged."""
        benefits = self.benefits_of(self.run.output)
        return None if benefits is None else float(benefits.sum())

    @cached_property
    def outputs_by_rule(self) -> dict[str, Array]:
        """The outputs, in time order, of this rule and then of every other that applies."""
        outputs = {str(configure(self.settings.rule, "rule")): self.run.output}
        n_classes = self.panel.n_classes
        for method in methods("rule"):
            kind = PROBABILITIES if n_classes else NUMBERS
            fits = kind in method.kinds and (n_classes == 2 or not method.two_classes)
            # The market is slow with many classes, and takes no case weights.
            unfit = method.name == "market" and (n_classes > 10 or self.panel.weights is not None)
            if fits and not unfit and method.name not in outputs:
                settings = replace(self.settings, rule=method.name)
                outputs[method.name] = run_by_series(self.panel, settings, self.due).output
        return outputs

    @cached_property
    def scores(self) -> dict[str, float]:
        """The score of this rule, and then of every other that applies."""
        return {rule: self.score_of(output) for rule, output in self.outputs_by_rule.items()}

    @cached_property
    def spans(self) -> dict[str, tuple[int, int]]:
        """The numbers of the first and the last case that each member answered."""
        spans = {}
        for i, name in enumerate(self.panel.members):
            if len(cases := np.flatnonzero(self.panel.select([i]).present[0])):
                spans[name] = int(cases[0]), int(cases[-1])
        return spans


@with_shared_parameters(**PARAMETERS)
def replay(
    panel: Panel,
    rule: str = "auto",
    *,
    delay: Length | None = None,
    window: Length = 100_000,
    default: Label | None = None,
    cutoff: float | None = None,
    cost: float | None = None,
    benefit: float | None = None,
    flagged_only: bool = False,
) -> Replay | Backtest:
    """Run a panel through an online rule, in the order of its times or else of its rows.

    Forecasts run in the order of their origins, and each uses only the truths known at its origin.

    Parameters
    ----------
    {panel}
    {rule}
    delay : int, str or timedelta, optional
        How many more cases are answered before a case's label comes, or how long it takes, as in
        ``"3d"``. A panel with label times needs none. No label comes before every case of its own
        time is answered.
    {window}
    {default}
    {cutoff}
    {costs}
    {flagged_only}

    Returns
    -------
    Replay or Backtest
        The answers as they would have been given, and their score. Quantiles give a `Backtest`.

    Examples
    --------
    >>> truth = np.arange(400) % 2
    >>> result = replay(Panel.from_arrays([0.1 + 0.8 * truth, [0.5] * 400], truth), delay=10)
    >>> float(result.output[0].round(1)), result.score < 0.1
    (0.3, True)
    """
    if not isinstance(panel, Panel):
        raise DescantError("replay takes a Panel: see descant.read_panel and Panel.from_frame")
    if not len(panel.labelled().y):
        raise DescantError("no case has the truth")
    window = cases_or_time(window, "window")
    settings = Settings(
        panel.classes, rule, window, default, cutoff, cost, benefit, flagged_only, panel.levels
    )
    if panel.levels:
        if window != WINDOW:
            raise DescantError(f"a replay of quantiles has no {argument('window')}: leave it out")
        return backtest(panel, settings, delay)
    panel, places = in_time_order(panel)
    due, feed = plan_feed(panel, settings, delay)
    feed += ", for flagged cases only" * flagged_only
    if long_series(panel) is not None:
        note = "The series are long, so each has weights of its own. Live, give each its own blend."
        panel = replace(panel, notes=(*panel.notes, note))
    return Replay(settings, panel, places, due, run_by_series(panel, settings, due), feed)

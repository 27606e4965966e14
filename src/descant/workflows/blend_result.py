"""The result of `blend`. Applying it needs none of the code that fitted it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import polars as pl
from numpy.typing import ArrayLike

from descant.aliases import Array, Label
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError, argument
from descant.fusion.fitted import Fusion
from descant.metrics import Decision
from descant.metrics.metric import Reads
from descant.panel import Panel, Schema
from descant.reading.encoding import conform
from descant.reading.matching import MayLack, from_tables_like
from descant.reading.quantiles import conform_forecasts
from descant.tables.table import Table
from descant.validation.intervals import Interval
from descant.workflows.expected_score import CascadeEstimate, Frontier
from descant.workflows.expected_score import Estimate as Estimate
from descant.workflows.forecast_file import forecast_table, is_forecast
from descant.workflows.prediction_file import Predicted, own_table
from descant.workflows.shift import Distribution

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame

    from descant.workflows.calling import Caller, CascadeRun, Functions
    from descant.workflows.diagnosis import Training

NewPredictions: TypeAlias = "Panel | Mapping[str, ArrayLike] | IntoDataFrame"
Features: TypeAlias = "ArrayLike | IntoDataFrame | None"

_documented = with_shared_parameters(
    new="""new : Panel, DataFrame or mapping
        The kept members' predictions on new cases; a mapping is keyed by member.""",
    allow_missing="""allow_missing : bool
        Treat a kept member that is wholly missing as absent, instead of refusing.""",
    features="""features : array-like or DataFrame, optional
        A row per case. Dynamic selection needs them, unless a Panel holds them.""",
    calling="""cases : sequence, array or DataFrame
        Whatever the functions take, with an entry or row for each case.""",
    functions="""functions : mapping of str to callable
        For each member, a plain or async function from a batch of the cases to a list of its answers, in
        the form that it gave in training: labels, probabilities, or pairs of a label and its confidence.
        If it raises an error or gives no class, those cases go on to the next member.""",
    batch_size="""batch_size : int
        The most cases in one call.""",
    concurrency="""concurrency : int
        The most batches of an async function that are in progress at once.""",
)


@dataclass(frozen=True, eq=False, repr=False)
class Blend:
    """Kept members, how to combine them, and what that is expected to score."""

    schema: Schema
    fusion: Fusion
    decision: Decision
    #: Name -> weight, heaviest first.
    members: dict[str, float]
    metric: str
    greater_is_better: bool
    method: str
    #: None if there was no truth to estimate it from.
    estimate: Estimate | None
    #: What the kept members cost together, if costs were given.
    cost: float | None = None
    training: "Training | None" = None
    #: The choices made on the way, in words.
    notes: tuple[str, ...] = ()
    #: What the metric reads. None if the blend was saved before this was recorded.
    reads: Reads | None = None
    #: How each kept member's training predictions were spread, for `predict` to compare new ones with.
    distributions: dict[str, Distribution] = field(default_factory=dict)
    #: Of a cascade, its stages and its cost. `members` then gives the share of the cases that call each.
    cascade: CascadeEstimate | None = None
    frontier: Frontier | None = None

    def __repr__(self) -> str:
        outlook = "no estimate"
        if self.estimate is not None:
            outlook = (
                f"{self.metric} {self.estimate.score:.4g}, gain {self.estimate.gain.score:+.2g}"
            )
        return f"Blend({len(self.members)} members, {outlook})"

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.schema.classes

    @property
    def levels(self) -> tuple[float, ...]:
        """Of quantiles, their levels, in the order of `predict`'s columns."""
        return self.schema.levels

    @property
    def gain(self) -> Interval | None:
        """How much better than the best single member it is expected to be."""
        return self.estimate and self.estimate.gain

    @property
    def baselines(self) -> dict[str, float]:
        return self.estimate.baselines if self.estimate else {}

    @property
    def estimated_scores(self) -> dict[str, float]:
        """With no truth: each member's accuracy or RMSE, as inferred from how the members agree."""
        return self.fusion.estimated_scores()

    @_documented
    def predict(
        self, new: NewPredictions, allow_missing: bool = False, features: Features = None
    ) -> Array:
        """Combine the members' predictions on new cases.

        Parameters
        ----------
        {new}
        {allow_missing}
        {features}

        Returns
        -------
        ndarray
            A label or number for each case. Quantiles are (cases, levels).
        """
        panel = self.conform(new, allow_missing, features)
        return self.answers(panel, self.fusion.apply(panel))

    @_documented
    def predict_frame(self, new: NewPredictions, allow_missing: bool = False) -> pl.DataFrame:
        """Combine the members' predictions into the table that `descant predict` writes.

        Parameters
        ----------
        {new}
        {allow_missing}

        Returns
        -------
        polars.DataFrame
            The keys, `prediction` and the probabilities. A cascade adds `calls` and `next`, and
            forecasts are in their own layout.
        """
        panel = self.conform(new, allow_missing)
        if is_forecast(panel):
            return forecast_table(panel, self.fusion.apply(panel))
        return own_table(panel.keys, {"": Predicted.of(self, panel)})

    @_documented
    def predict_proba(
        self, new: NewPredictions, allow_missing: bool = False, features: Features = None
    ) -> Array:
        """Combine the members' predictions on new cases into class probabilities.

        Parameters
        ----------
        {new}
        {allow_missing}
        {features}

        Returns
        -------
        ndarray of shape (cases, classes)
            The columns are in the order of `classes`.
        """
        if not self.classes:
            raise DescantError("a regression blend has no probabilities: use predict")
        panel = self.conform(new, allow_missing, features)
        return panel.output_shape.per_class(self.fusion.apply(panel))

    @_documented
    def run(
        self, cases: object, functions: "Functions", batch_size: int = 32, concurrency: int = 4
    ) -> "CascadeRun":
        """Run a cascade, calling each member only on the cases that need it.

        Parameters
        ----------
        {calling}
        {functions}
        {batch_size}
        {concurrency}

        Returns
        -------
        CascadeRun
            `predictions`, `probabilities`, `calls` and `to_person` for each case, and the `failures`.
        """
        return self._caller(cases, functions, batch_size).run(self.decision, concurrency)

    @_documented
    async def run_async(
        self, cases: object, functions: "Functions", batch_size: int = 32, concurrency: int = 4
    ) -> "CascadeRun":
        """As `run`, in the caller's event loop. Plain functions are called in threads.

        Parameters
        ----------
        {calling}
        {functions}
        {batch_size}
        {concurrency}

        Returns
        -------
        CascadeRun
            `predictions`, `probabilities`, `calls` and `to_person` for each case, and the `failures`.
        """
        return await self._caller(cases, functions, batch_size).run_async(
            self.decision, concurrency
        )

    def _caller(self, cases: object, functions: "Functions", batch_size: int) -> "Caller":
        from descant.fusion.cascade import Cascade
        from descant.workflows.calling import Caller

        if not isinstance(self.fusion, Cascade):
            raise DescantError(
                f"only a cascade calls its members: fit one with {argument('cascade', True)}"
            )
        return Caller(self.fusion, self.schema, functions, cases, batch_size)

    @_documented
    def answers(self, panel: Panel, output: Array) -> Array:
        """Apply the decision rule to a fused output.

        Parameters
        ----------
        {panel}
        output : ndarray
            What `fusion.apply(panel)` gave.

        Returns
        -------
        ndarray
            A label or number for each case.
        """
        return self.decision.answers(panel, output)

    @_documented
    def conform(
        self, new: NewPredictions, allow_missing: bool = False, features: Features = None
    ) -> Panel:
        """Read new predictions as the training ones were read.

        Parameters
        ----------
        {new}
        {allow_missing}
        {features}

        Returns
        -------
        Panel
            The kept members, with the blend's classes.
        """
        allow_missing |= self.cascade is not None  # Its later members may not have been asked yet.
        if features is not None:
            return self.conform(new, allow_missing).with_features(features)
        if isinstance(new, Mapping):
            kept = {name: values for name, values in new.items() if name in self.members}
            new = Panel.from_arrays(kept or new, schema=self.schema)
        if isinstance(new, Panel):
            if new.levels or self.schema.levels:
                return conform_forecasts(new, self.schema, allow_missing)
            return conform(new, self.schema, allow_missing)
        if not hasattr(new, "columns"):
            raise DescantError("expected a Panel, a table, or a mapping from member to predictions")
        lacking: MayLack = "all" if self.cascade else allow_missing
        return from_tables_like([Table.of(new)], self.schema, lacking)

"""What is fixed for the life of an online blend, and the arrays that it starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from descant.aliases import Array, Label
from descant.catalog import configure, find
from descant.errors import DescantError, listing, require_range
from descant.fusion.skill import N_CANDIDATES
from descant.metrics import METRICS, Metric
from descant.metrics.definitions import at_levels_of
from descant.online import layout as at
from descant.online.delays import BINS
from descant.online.rules import Plan
from descant.online.times import seconds_in
from descant.panel.kinds import ABSENT, NUMBERS, PROBABILITIES, QUANTILES
from descant.panel.outputs import OutputShape, output_shape
from descant.panel.quantiles import centre
from descant.panel.type import MAX_CLASSES
from descant.reading.labels import ClassIndex

#: The least probability that `auto` lets a member give. Chosen in trials on the elec2 and fraud streams.
_AUTO_FLOOR = 0.002
#: The share of its past that the meta-rule keeps at each label. Chosen by judgement.
_META_MEMORY = 1 - 1e-4

WINDOW = 100_000
#: These stay as they are defined, so they give a newcomer its full say at once.
_BASELINES = (at.MEAN, at.MAJORITY, at.PRECISION)

#: The docstring entries that `OnlineBlend` and `replay` share.
PARAMETERS = {
    "rule": """rule : str
        A name from ``descant methods rules``, with any options, as in ``"market:cap=10"``.""",
    "window": """window : int, str or timedelta
        How many of the latest cases are remembered, or for how long, as in ``"30d"``. A case that
        leaves the window without a label expires.""",
    "default": """default : label, optional
        The class that an expired case is given. Without one, the case is not learned from.""",
    "cutoff": """cutoff : float, optional
        The probability from which a case is flagged as the second class.""",
    "costs": """cost, benefit : float, optional
        The cost of acting on a case, and the benefit of a true positive. Their ratio is the cut-off.""",
    "flagged_only": """flagged_only : bool
        Whether labels come only for flagged cases.""",
}


@dataclass(frozen=True)
class Settings:
    """`PARAMETERS` describes the fields."""

    classes: tuple[Label, ...] = ()
    rule: str = "auto"
    window: int | str = WINDOW
    default: Label | None = None
    cutoff: float | None = None
    cost: float | None = None
    benefit: float | None = None
    flagged_only: bool = False
    #: Their levels, from low to high.
    quantiles: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        n_classes = len(self.classes)
        if n_classes and self.quantiles:
            raise DescantError("give classes or quantiles, not both")
        if n_classes == 1 or n_classes > MAX_CLASSES or len(self.index.classes) < n_classes:
            raise DescantError(
                f"give 2 to {MAX_CLASSES:,} distinct classes, not {listing(self.classes)}"
            )
        if isinstance(self.window, int):
            require_range("window", self.window, 1, 100_000_000)
        require_range("cutoff", self.cutoff, 0, 1)
        if (self.cost is None) != (self.benefit is None):
            raise DescantError(
                "give both the cost of acting on a case and the benefit of a true positive"
            )
        require_range("benefit", self.benefit, 1e-100, 1e100)
        require_range("cost", self.cost, 0, self.benefit or 0)
        if n_classes != 2 and (
            self.flagged_only or self.cutoff is not None or self.cost is not None
        ):
            raise DescantError(
                "a cut-off, costs and labels for flagged cases only need two classes"
            )
        if self.default is not None and self.default not in self.index:
            raise DescantError(
                f"the default class {self.default!r} is not among {listing(self.classes) or 'any'}"
            )
        _ = self.plan

    @cached_property
    def index(self) -> ClassIndex:
        return ClassIndex(self.classes)

    @cached_property
    def plan(self) -> Plan:
        rule = configure(self.rule, "rule")
        kind = PROBABILITIES if self.classes else QUANTILES if self.quantiles else NUMBERS
        find("rule", rule.name).check(kind, len(self.classes))
        if self.quantiles:
            if rule.name == "linear_pool" and len(self.quantiles) < 2:
                raise DescantError("linear_pool needs two levels or more")
            return [(at.MEAN,)] * N_CANDIDATES
        plan: Plan = rule(len(self.classes))
        if self.flagged_only and len(plan) > 1:
            # A bias learned on flagged cases would move the others too, with nothing to correct it.
            return [each for each in plan if each[0] != at.LOG_LINEAR]
        return plan

    @cached_property
    def rule_name(self) -> str:
        return configure(self.rule, "rule").name

    @cached_property
    def metric(self) -> Metric:
        if self.quantiles:
            return at_levels_of(METRICS["wis"], self.quantiles)
        return METRICS["log_loss" if self.classes else "rmse"]

    @cached_property
    def n_outputs(self) -> int:
        return len(self.classes or self.quantiles) or 1

    @cached_property
    def shape(self) -> OutputShape:
        return output_shape(len(self.classes), self.quantiles)

    @cached_property
    def n_values(self) -> int:
        """How many numbers make up one member's prediction."""
        return self.shape.width

    def decide(self, outputs: Array) -> Array:
        """The index of the class to answer: by the cut-off if there is one, else the likeliest."""
        if self.cutoff is None and self.cost is None:
            return self.shape.likeliest(outputs)
        return (outputs >= self.threshold).astype(int)

    @cached_property
    def threshold(self) -> float:
        """The second class is answered from this probability up. Without a cut-off, a tie is the first."""
        unset = self.cutoff is None and self.cost is None
        return (0.5 if self.stated_cutoff is None else self.stated_cutoff) + 3e-8 * unset

    @cached_property
    def stated_cutoff(self) -> float | None:
        """None unless there are two classes."""
        if self.cutoff is not None or len(self.classes) != 2:
            return self.cutoff
        return self.cost / self.benefit if self.cost is not None and self.benefit else 0.5

    @cached_property
    def most_open(self) -> int:
        """How many cases can be open to offers at once."""
        return self.window if isinstance(self.window, int) else WINDOW

    @cached_property
    def expired_truth(self) -> float:
        return np.nan if self.default is None else float(self.index.find(self.default))

    @cached_property
    def imputes(self) -> bool:
        """Whether the rule makes up for classes whose labels come later than others'."""
        return bool(self.classes) and (len(self.plan) > 1 or self.plan[0][0] == at.LOG_LINEAR)

    @cached_property
    def window_seconds(self) -> float | None:
        """The window, if it is a length of time."""
        return None if isinstance(self.window, int) else seconds_in(self.window, "window")

    def public(self, output: float | Array) -> float | dict[Label, float]:
        """An output as users get it."""
        if isinstance(output, float) and not self.quantiles:
            return output
        return dict(zip(self.classes or self.quantiles, np.ravel(output).tolist(), strict=True))

    def decision(self, output: float | Array) -> Label:
        """The class to act on, the number, or the median of quantiles."""
        if self.quantiles:
            return float(centre(np.ravel(output), self.quantiles))
        if isinstance(output, float):
            return self.classes[int(output >= self.threshold)] if self.classes else output
        return self.classes[self.decide(output)]

    def require_weights(self) -> None:
        if self.plan[0][0] == at.MARKET:
            raise DescantError(
                "the rule 'market' takes no case weights, since its stakes are placed before a "
                "case's label counts. Use 'market_uncapped' or 'auto'"
            )

    def encode_truth(self, truth: object) -> float:
        """A class's index, or the number."""
        truth = truth.item() if isinstance(truth, np.generic) else truth
        if self.classes:
            if not isinstance(truth, Label) or (code := self.index.find(truth)) == ABSENT:
                raise DescantError(
                    f"the truth must be one of {listing(self.classes)}, not {truth!r:.60}"
                )
            return float(code)
        if not isinstance(truth, int | float) or not abs(truth) <= at.LARGEST_NUMBER:
            raise DescantError(f"the truth must be a finite number, not {truth!r:.60}")
        return float(truth)

    def record_shape(self, n_members: int) -> tuple[int, int]:
        extra = any(rule[0] in (at.MARKET, at.LOG_LINEAR) for rule in self.plan) and self.classes
        return (3 if extra else 2) * self.n_outputs + 2, max(
            n_members, len(self.plan) + at.N_EXTRA, at.HEADER
        )

    def new_slots(self, n_members: int) -> Array:
        slots = np.zeros((len(self.plan) + 1, at.SCRATCH + 1, self.record_shape(n_members)[1]))
        slots[-1, at.SINCE] = at.NOT_JOINED
        return slots

    def new_scalars(self) -> Array:
        k, plan = self.n_outputs, self.plan
        if self.quantiles:  # As quantile_state.py describes.
            return np.zeros((len(plan) + 2, at.COUNTS + k))
        scalars = np.zeros((len(plan) + 2, at.COUNTS + 3 * k + k * k * (plan[0][0] == at.MARKET)))
        for row, rule in zip(scalars, [*plan, (at.ML_POLY, _META_MEMORY)], strict=False):
            row[: len(rule)] = rule
        counters = scalars[-1]
        counters[at.N_OUTPUTS] = k
        counters[at.CUTOFF], counters[at.FLAGGED_ONLY] = self.threshold, self.flagged_only
        counters[at.KEEPS_LOGS] = k > 1 and any(rule[0] == at.LOG_LINEAR for rule in plan)
        counters[at.FLOOR] = _AUTO_FLOOR * (len(plan) > 1 or counters[at.KEEPS_LOGS])
        counters[at.DEFAULT] = -1 if self.default is None else self.expired_truth
        counters[at.GUARDS] = len(plan) > 1 or plan[0][0] not in _BASELINES
        counters[at.IMPUTES] = self.imputes
        return scalars

    def new_delays(self) -> Array:
        return np.zeros((2 * self.n_outputs + 3 if self.imputes else 0, BINS))

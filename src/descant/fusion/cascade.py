"""A cascade: members in order, a combiner after each, and when to stop."""

from collections import Counter
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from descant.aliases import Array
from descant.fusion.fitted import Floats, Fusion
from descant.fusion.multinomial import logits
from descant.panel import OutputShape, Panel
from descant.panel.kinds import ABSENT, Kind

#: A probability enters as ln(p + floor) for each of these, and as a vote. The least floor keeps apart
#: the near-certainties of language models. They were chosen by judgement.
_FLOORS = (1e-7, 1e-3, 0.1)


def evidence(values: Array, kind: Kind, shape: OutputShape) -> Array:
    """One member's features, as `multinomial.Features` has them. An absent member gives no evidence."""
    present = kind.present(values, shape)
    labels = np.where(present, kind.labels(values, shape), ABSENT)
    signs = np.array([-1, 1, 0], np.float32)
    if kind.votes:
        return (labels if shape.tail else signs[labels])[None]
    if shape.tail:
        votes = labels[:, None] == np.arange(shape.n_classes)
        logs = [np.log(values + floor) for floor in _FLOORS]
    else:
        votes, logs = signs[labels], [np.log((values + f) / (1 - values + f)) for f in _FLOORS]
    features = np.array([*logs, votes], np.float32)
    features[:, ~present] = 0
    return features


def expected_costs(output: Array, shape: OutputShape, costs: Array | None) -> Array:
    """(cases, classes): what each answer is expected to cost. By default an error costs 1."""
    probabilities = shape.per_class(output)
    return 1 - probabilities if costs is None else probabilities @ costs


def lead_of(output: Array, shape: OutputShape, costs: Array | None) -> Array:
    """By how much the best answer is expected to beat the next."""
    if costs is None and not shape.tail:
        return np.abs(2 * output - 1)
    two = np.partition(expected_costs(output, shape, costs), 1, axis=1)
    return two[:, 1] - two[:, 0]


class Stage(BaseModel):
    """softmax(weights · the evidence of the members so far + bias)."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    weights: Floats
    bias: Floats
    #: A case stops here if its lead is at least this. None if no case does.
    lead: float | None = None

    def output(self, features: Array, shape: OutputShape) -> Array:
        return shape.softmax(logits(features, self.weights, self.bias))


class Cascade(Fusion):
    """Members are called in order until the answer is settled. `weights` are the shares that call each."""

    form: ClassVar[str] = "cascade"
    calibrated: ClassVar[bool] = True
    stages: list[Stage]
    #: costs[true class][answer], by which the lead is measured. None counts each error as 1.
    costs: Floats | None = None
    #: A case whose lead stays below this goes to a person. None if none does.
    least_lead: float | None = None

    @model_validator(mode="after")
    def _one_stage_each(self) -> Self:
        if len(self.stages) != len(self.members):
            raise ValueError("expected one stage for each member")
        return self

    def walk(self, panel: Panel) -> "Walk":
        """Take a panel's cases through the stages. A member is read only on the cases that reach it."""
        walk = Walk(self, panel.kind, panel.output_shape, panel.n_cases)
        while not walk.finished:
            walk.advance(panel.select([walk.member]).take(walk.open).values[0])
        return walk

    def apply(self, panel: Panel) -> Array:
        return np.concatenate([self.walk(block).output for _, block in panel.fetched().blocks()])

    def described(self, panel: Panel) -> tuple[Array, dict[str, Array]]:
        """An empty cell after a case's last answer is a member that has not been asked yet."""
        walk = self.walk(panel.fetched())
        asked = walk.answered.copy()
        for stage, name in enumerate(self.members, 1):
            if panel.asked is not None and name in panel.asked.columns:
                asked[panel.asked[name].to_numpy() & (asked < stage)] = stage
        waiting, names = np.zeros(panel.n_cases, bool), np.array([*self.members, None], object)
        waiting[walk.open] = asked[walk.open] < len(self.members)
        columns = {"calls": np.where(waiting, asked, walk.calls)}
        columns["next"] = names[np.where(waiting, asked, -1)]
        if self.least_lead is not None:
            columns["to_person"] = walk.unsure & ~waiting
        return walk.output, columns

    def notes(self, panel: Panel) -> list[str]:
        asked = Counter(filter(None, self.described(panel)[1]["next"]))
        if not asked:
            return []
        members = ", ".join(f"{name} for {count:,}" for name, count in asked.most_common(5))
        return [
            f"{asked.total():,} cases are still open, and their predictions provisional. "
            f"The column 'next' says which member to ask: {members}."
        ]


class Walk:
    """Some cases on their way through a cascade. Give `advance` the answers of `member` on `open`."""

    def __init__(self, cascade: Cascade, kind: Kind, shape: OutputShape, n_cases: int) -> None:
        self.cascade, self.kind, self.shape, self.stage = cascade, kind, shape, 0
        #: The cases that are not settled.
        self.open = np.arange(n_cases)
        self.output = np.full((n_cases, *shape.tail), cascade.prior)
        #: How many members were called, and how many up to the last that answered.
        self.calls, self.answered = np.zeros((2, n_cases), int)
        self._features: list[Array] = []

    @property
    def finished(self) -> bool:
        return self.stage == len(self.cascade.stages) or not len(self.open)

    @property
    def member(self) -> str:
        return self.cascade.members[self.stage]

    def advance(self, values: Array) -> None:
        """A case that the member did not answer keeps its output, and goes on."""
        cascade, stage, present = (
            self.cascade,
            self.cascade.stages[self.stage],
            self.kind.present(values, self.shape),
        )
        self._features.append(evidence(values, self.kind, self.shape))
        output = stage.output(np.concatenate(self._features), self.shape)
        self.stage += 1
        self.calls[self.open] = self.answered[self.open[present]] = self.stage
        self.output[self.open[present]] = output[present]
        if stage.lead is not None:
            going = ~present | (lead_of(output, self.shape, cascade.costs) < stage.lead)
            self.open, self._features = self.open[going], [x[:, going] for x in self._features]

    @property
    def unsure(self) -> Array:
        """A mask of the cases that would go to a person, if no further member were to answer."""
        if self.cascade.least_lead is None:
            return np.zeros(len(self.output), bool)
        lead = lead_of(self.output, self.shape, self.cascade.costs)
        return (lead < self.cascade.least_lead) | (self.answered == 0)

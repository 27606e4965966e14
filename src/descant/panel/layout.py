"""How tables were read: what each column is for, and why. A blend saves this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from descant.aliases import Label

Task = Literal["classification", "regression"]
Role = Literal[
    "truth", "key", "member_names", "index", "id", "fold", "time", "group", "weight", "scale",
    "label_time", "origin", "by", "costs", "level", "unused",
]  # fmt: skip
#: One column of labels, numbers or scores. A column for each class: probabilities, scores that are
#: divided by their sum, or logits. A label, and then its probability in one of three units.
Form = Literal["column", "classes", "shares", "logits", "confidence", "percent", "log_confidence"]


@dataclass(frozen=True)
class Column:
    """A column that holds no member's predictions."""

    file: str
    name: str
    role: Role
    reason: str


@dataclass(frozen=True)
class Source:
    """The columns that hold one member's predictions."""

    file: str
    columns: tuple[str, ...]
    form: Form = "column"
    #: The class that each column is for. A single column of scores may have none.
    classes: tuple[Label, ...] = ()
    #: Whether the member is named after its file.
    own_file: bool = False
    #: In a long table, the column that names the member on each row.
    member_column: str | None = None
    reason: str = ""
    #: Whether the member is known to give a confidence, so that a label without one is unsure.
    confident: bool = False


@dataclass(frozen=True)
class ForecastLayout:
    """What it takes to write forecasts as they were read, and to tell their series apart."""

    #: The key's columns that name a series, and the one that counts the steps ahead.
    series: tuple[str, ...] = ()
    horizon: str | None = None
    #: Of a wide table, what follows the member's name in the column for each level.
    suffixes: tuple[str, ...] = ()
    #: Of a long table, its columns in order, less the members' names and the truth.
    columns: tuple[str, ...] = ()
    #: Of those, the ones for the output type, the level and the value.
    type_column: str | None = None
    level_column: str | None = None
    value_column: str | None = None
    #: The output type that was read.
    output_type: str = "quantile"
    #: For a column such as a hub's `target`, the values whose rows were used, if not all were.
    chosen: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """Every choice that was made in reading some tables."""

    task: Task | Literal["ratings", "quantiles"]
    task_reason: str
    members: dict[str, Source]
    columns: tuple[Column, ...] = ()
    #: The columns that together identify a case.
    key: tuple[str, ...] = ()
    #: The part of a longer key that names the series or group that a case belongs to.
    series: str | None = None
    #: The values that mean no answer.
    missing: tuple[str, ...] = ()
    forecasts: ForecastLayout | None = None

    @property
    def shape(self) -> str:
        sources = self.members.values()
        if any(source.member_column for source in sources):
            return "long"
        return "a file per member" if all(source.own_file for source in sources) else "wide"

    def select(self, members: Sequence[str]) -> Layout:
        """The layout of some of the members."""
        return replace(self, members={n: self.members[n] for n in members if n in self.members})

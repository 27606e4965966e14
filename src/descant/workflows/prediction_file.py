"""Predictions as a table, in Descant's own columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import polars as pl

from descant.aliases import Array, Label
from descant.fusion.fitted import Fusion
from descant.metrics import METRICS, Decision
from descant.metrics.metric import Reads
from descant.panel import Panel


class Fitted(Protocol):
    """What is needed of a `Blend`."""

    @property
    def fusion(self) -> Fusion: ...
    @property
    def decision(self) -> Decision: ...
    @property
    def metric(self) -> str: ...
    @property
    def reads(self) -> Reads | None: ...


@dataclass(frozen=True)
class Predicted:
    """What was predicted of one target."""

    answers: Array
    #: Of two classes, the positive one is the second.
    probabilities: dict[Label, Array] = field(default_factory=dict)
    #: Whether the metric that it was fitted for scores the probabilities, and not the answers.
    scored_on_probabilities: bool = False
    #: The nearest grade, where the answer is an expected rating.
    grades: Array | None = None
    #: Further columns, such as a cascade's calls.
    more: dict[str, Array] = field(default_factory=dict)

    @staticmethod
    def of(blend: Fitted, panel: Panel) -> "Predicted":
        output, more = blend.fusion.described(panel)
        return replace(Predicted._of_output(blend, panel, output), more=more)

    @staticmethod
    def _of_output(blend: Fitted, panel: Panel, output: Array) -> "Predicted":
        decision = blend.decision
        answers = decision.answers(panel, output)
        if not panel.classes:
            return Predicted(answers)
        probabilities = by_class(panel, output)
        if decision.top:
            ranked = panel.decode(decision.ranked(output)).tolist()
            return Predicted(np.array([" ".join(map(str, row)) for row in ranked]), probabilities)
        if decision.expected:
            return Predicted(answers, probabilities, grades=panel.decode(decision(output)))
        return Predicted(answers, probabilities, _reads(blend) == "probabilities")

    @staticmethod
    def joined(parts: Sequence["Predicted"]) -> "Predicted":
        first = parts[0]
        return Predicted(
            np.concatenate([part.answers for part in parts]),
            {
                c: np.concatenate([part.probabilities[c] for part in parts])
                for c in first.probabilities
            },
            first.scored_on_probabilities,
            more={name: np.concatenate([part.more[name] for part in parts]) for name in first.more},
        )


def _reads(blend: Fitted) -> str | None:
    """A version 1 file has only the metric's name."""
    named = METRICS.get(blend.metric)
    return blend.reads or (named.reads if named else None)


def by_class(panel: Panel, output: Array) -> dict[Label, Array]:
    columns = panel.output_shape.per_class(output).T if panel.classes else ()
    return dict(zip(panel.classes, columns, strict=True))


def column(name: str, values: Array) -> pl.Series:
    if values.dtype == object and all(value is None for value in values):
        return pl.Series(name, values.tolist(), pl.String)
    return pl.Series(name, values.tolist() if values.dtype == object else values, strict=False)


def own_table(keys: pl.DataFrame | None, targets: Mapping[str, Predicted]) -> pl.DataFrame:
    """The keys, `prediction`, and a `p:<class>` column each. Several targets prefix theirs."""
    columns: dict[str, Array] = {}
    for target, predicted in targets.items():
        prefix = f"{target}:" if len(targets) > 1 else ""
        columns[f"{prefix}prediction"] = predicted.answers
        if predicted.grades is not None:
            columns[f"{prefix}grade"] = predicted.grades
        columns |= {f"{prefix}p:{label}": p for label, p in predicted.probabilities.items()}
        columns |= {f"{prefix}{name}": values for name, values in predicted.more.items()}
    own_keys: Sequence[pl.Series] = [] if keys is None else keys.get_columns()
    own_keys = [key.alias(f"{key.name}_key") if key.name in columns else key for key in own_keys]
    return pl.DataFrame([*own_keys, *(column(name, values) for name, values in columns.items())])

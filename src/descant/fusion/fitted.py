"""What every fitted combiner is: plain data, and a rule that applies it."""

from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, model_validator

from descant.aliases import Array
from descant.catalog import find
from descant.panel import Panel
from descant.panel.map_reduce import joined, summed
from descant.panel.outputs import output_shape


def _finite_array(values: ArrayLike) -> Array:
    try:
        array = np.array(values, dtype=float)
    except TypeError as error:
        raise ValueError(str(error)) from None
    if not array.ndim or not np.isfinite(array).all():
        raise ValueError("expected an array of finite numbers")
    array.flags.writeable = False
    return array


Floats = Annotated[Array, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist)]


class Fusion(BaseModel):
    """A fitted combiner. Subclasses add their parameters as fields, and `_combine`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: The name that it is saved under.
    form: ClassVar[str]
    #: Whether its probabilities were fitted to match the class frequencies.
    calibrated: ClassVar[bool] = False
    #: Whether an absent member's weight passes equally to those present.
    fills_gaps: ClassVar[bool] = False
    #: Whether it reads only the answers that were given, and never expands a sparse panel.
    reads_triples: ClassVar[bool] = False

    #: The members that it reads, which may be fewer than it was fitted on.
    members: tuple[str, ...]
    weights: Floats
    #: The output for a case that none of them answered.
    prior: Floats

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if not self.members or self.weights.shape != (len(self.members),):
            raise ValueError("expected one weight for each member")
        return self

    def apply(self, panel: Panel) -> Array:
        """The fused output: (cases,) for numbers and the second of two classes, else per class."""
        fused = _fused(panel if panel.members == self.members else panel.select(self.members), self)
        return fused.clip(0, 1) if panel.classes else fused

    def described(self, panel: Panel) -> tuple[Array, dict[str, Array]]:
        """The fused output, and any further columns that a file of predictions should have."""
        return self.apply(panel), {}

    def likeliest(self, panel: Panel) -> Array:
        """The class to which `apply` gives the highest probability. Some forms find it sooner."""
        return panel.output_shape.likeliest(self.apply(panel))

    def shares(self, panel: Panel) -> Array:
        """The weights as they worked out on a panel, counting what absent members passed on."""
        own = panel.select(self.members)
        if not (self.fills_gaps and own.has_gaps):
            return self.weights
        return _passed_on(own, self.weights) / own.case_weights.sum()

    def estimated_scores(self) -> dict[str, float]:
        """Each member's accuracy or RMSE, if they were inferred without the truth."""
        return {}

    def notes(self, panel: Panel) -> list[str]:
        """What the user should know of how it treats a panel."""
        return []

    def blank(self, panel: Panel) -> Panel:
        """The panel, with whatever else this needs to know of a case marked as unknown."""
        return panel

    def _combine(self, block: Panel) -> Array:
        raise NotImplementedError


@joined
def _fused(panel: Panel, fusion: Fusion) -> Array:
    parts = []
    for _, block in panel.blocks(fusion.reads_triples):
        output = fusion._combine(block).astype(float, copy=False)
        if block.has_gaps:
            output[unanswered(block)] = fusion.prior
        parts.append(output)
    return np.concatenate(parts)


def unanswered(block: Panel) -> Array:
    """A mask of the cases on which every member is absent."""
    if block.is_sparse:
        return np.bincount(block.triples().case, minlength=block.n_cases) == 0
    return np.asarray(~block.present.any(axis=0))


@summed
def _passed_on(panel: Panel, weights: Array) -> Array:
    total = np.zeros(len(weights))
    for _, block in panel.blocks():
        present = block.present
        passed = weights @ ~present / np.maximum(present.sum(axis=0), 1)
        total += (present * (weights[:, None] + passed)) @ block.case_weights
    return total


def accept(name: str, panel: Panel) -> None:
    """Refuse a panel that the named combiner cannot take."""
    find("combiner", name).check(panel.kind, panel.n_classes)


def equal_weights(panel: Panel) -> Array:
    return np.full(panel.n_members, 1 / panel.n_members)


def normalised(support: Array) -> Array:
    """An output from (cases, classes) supports >= 0. Where all are 0, the classes are equally likely."""
    support = support + 1e-300
    total = support @ np.ones(support.shape[1])
    return output_shape(support.shape[1]).from_classes(support / total[:, None])


def class_shares(prior: Array, n_classes: int) -> Array:
    """Every class's share, from a prior that holds only the second of two."""
    return output_shape(n_classes).per_class(prior).ravel()

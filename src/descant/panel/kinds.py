"""The kinds of panel. Each owns what differs with what the members give."""

from typing import ClassVar, Literal

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError
from descant.panel.outputs import OutputShape

KindName = Literal["probabilities", "labels", "ratings", "numbers", "quantiles"]

#: The class index of an absent member, or of an unknown truth.
ABSENT = -1
#: The share of a hard label's probability that is spread over all the classes. Chosen by judgement.
LABEL_SMOOTHING = 0.02


class Kind(str):
    """What a panel's members give. As text it is its name, which is how files and tables have it."""

    dtype: ClassVar[type[np.generic]]
    #: What fills a gap in the values.
    absent: ClassVar[float] = np.nan
    default_metric: ClassVar[str]
    default_combiner: ClassVar[str]
    #: The combiner that fits nothing, against which a blend is measured.
    plain_combiner: ClassVar[str] = "mean"
    #: Whether the values are class indices, so that members vote.
    votes: ClassVar[bool] = False
    has_classes: ClassVar[bool] = True
    #: Whether the classes run from low to high.
    ordered: ClassVar[bool] = False
    #: The combiner to use when there is no truth.
    combiner_without_truth: ClassVar[str] = "consensus"

    def tail(self, shape: OutputShape) -> tuple[int, ...]:
        """The axes of the values after those of the members and the cases."""
        return shape.tail

    def present(self, values: Array, shape: OutputShape) -> Array:
        """(members, cases): true where the member answered."""
        return ~np.isnan(values[..., 0] if shape.tail else values)

    def outputs(self, values: Array, shape: OutputShape) -> Array:
        """The values in the shape of a fused output. NaN marks an absent member."""
        return values

    def labels(self, values: Array, shape: OutputShape) -> Array:
        """The class that each member favours. It is meaningless where the member is absent."""
        return (values.argmax(axis=-1) if shape.tail else values > 0.5).astype(np.int16)


class Probabilities(Kind):
    dtype = np.float32
    default_metric = "log_loss"
    default_combiner = "log_linear"


class Labels(Kind):
    dtype = np.int16
    absent = ABSENT
    default_metric = "accuracy"
    default_combiner = "weighted_vote"
    plain_combiner = "majority"
    votes = True

    def tail(self, shape: OutputShape) -> tuple[int, ...]:
        return ()

    def present(self, values: Array, shape: OutputShape) -> Array:
        return values != ABSENT

    def outputs(self, values: Array, shape: OutputShape) -> Array:
        table = np.eye(shape.n_classes + 1, shape.n_classes, dtype=np.float32)
        table = table * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / shape.n_classes
        table[ABSENT] = np.nan
        return shape.from_classes(table)[values]

    def labels(self, values: Array, shape: OutputShape) -> Array:
        return values


class Ratings(Labels):
    """Labels whose classes are grades, from low to high. Nothing may sort them."""

    ordered = True
    default_metric = "rmse"
    default_combiner = "ordinal"
    plain_combiner = "mean"


class Numbers(Kind):
    dtype = np.float64
    default_metric = "rmse"
    default_combiner = "ridge"
    has_classes = False

    def labels(self, values: Array, shape: OutputShape) -> Array:
        raise DescantError("a regression panel has no labels: this needs classes")


class Quantiles(Numbers):
    """A number for each of the panel's levels, from low to high."""

    default_metric = "wis"
    default_combiner = "skill_weighted"
    combiner_without_truth = "median"


PROBABILITIES = Probabilities("probabilities")
LABELS = Labels("labels")
RATINGS = Ratings("ratings")
NUMBERS = Numbers("numbers")
QUANTILES = Quantiles("quantiles")
KINDS: dict[str, Kind] = {
    str(kind): kind for kind in (PROBABILITIES, LABELS, RATINGS, NUMBERS, QUANTILES)
}

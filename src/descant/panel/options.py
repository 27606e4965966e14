"""The options that `Panel.from_arrays` and `Panel.from_estimators` share, with their help."""

from typing import TypedDict

from numpy.typing import ArrayLike

from descant.aliases import Label
from descant.panel.schema import Schema


class ArrayOptions(TypedDict, total=False):
    task: str | None
    positive: Label | None
    ids: ArrayLike | None
    groups: ArrayLike | None
    times: ArrayLike | None
    folds: ArrayLike | None
    weights: ArrayLike | None
    label_times: ArrayLike | None
    origins: ArrayLike | None
    scales: ArrayLike | None
    features: object
    schema: Schema | None


ARRAY_OPTIONS_HELP = """**options : ArrayOptions
    Any of these keywords. The arrays have one value for each case.

    - ``task``: "classification" or "regression". By default it is chosen from the data.
    - ``positive``: of two classes, the one that a single probability refers to. By default,
      the second in sorted order.
    - ``ids``: the cases' names, which come back with the predictions.
    - ``groups``: cases of one group are held out together.
    - ``times``: dates or numbers. Later cases are predicted from earlier ones.
    - ``folds``: the folds that the predictions were made in.
    - ``weights``: case weights, 0 or more. A weight of 2 equals a repeated case.
    - ``label_times``: when each case's truth became known, for a replay.
    - ``origins``: when each forecast was made. Only truths of earlier `times` are known then.
    - ``scales``: the size of a usual error on each case, by which `mase` divides.
    - ``features``: an array or table with a row for each case, for dynamic selection.
    - ``schema``: another panel's `schema`, whose kind and classes these predictions must have."""

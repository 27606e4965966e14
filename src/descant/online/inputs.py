"""One case's predictions, checked and turned into numbers."""

from collections.abc import Mapping, Sequence
from itertools import compress
from numbers import Real

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError, listing
from descant.online.layout import LARGEST_NUMBER
from descant.online.settings import Settings
from descant.panel.kinds import ABSENT, LABELS
from descant.panel.quantiles import checked_levels, completed, wild_forecasts
from descant.panel.type import MAX_MEMBERS
from descant.reading.encoding import SUM_TOLERANCE


def takes_plain_numbers(settings: Settings) -> bool:
    """Whether a number that a member gives can only be its output, and never the name of a class."""
    words = all(isinstance(c, str) and not c.lstrip("-").isdecimal() for c in settings.classes)
    return not settings.shape.tail and (words or settings.classes == (0, 1))


def encode(settings: Settings, predictions: Mapping[str, object]) -> tuple[tuple[str, ...], Array]:
    """The members that gave something other than None or NaN, and their values, end to end."""
    if not isinstance(predictions, Mapping):
        raise DescantError("predictions must map each member's name to its prediction")
    if len(predictions) > MAX_MEMBERS:
        raise DescantError(f"the limit is {MAX_MEMBERS:,} members in a case")
    given = {}
    for name, value in predictions.items():
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        value = dict(value.items()) if hasattr(value, "items") else value  # A pandas Series too.
        if value is not None and value == value:
            try:
                given[name] = _output(settings, value)
            except (TypeError, ValueError, OverflowError) as error:
                raise DescantError(f"member {name!r:.60} gave {value!r:.60}: {error}") from None
    values = np.array(list(given.values()), dtype=float)
    if settings.quantiles and given:
        sound = ~(np.isnan(values[:, 0]) | wild_forecasts(values[:, None])[:, 0])
        return tuple(compress(given, sound)), values[sound].ravel()
    return tuple(given), values.ravel()


def case_weight(settings: Settings, weight: object) -> float:
    if not isinstance(weight, Real) or not 0 <= weight <= LARGEST_NUMBER:  # type: ignore[operator]
        raise DescantError(
            f"a case's weight must be a finite number, 0 or more, not {weight!r:.60}"
        )
    if weight != 1:
        settings.require_weights()
    return float(weight)


def _output(settings: Settings, value: object) -> Array | float:
    classes, n_classes = settings.classes, len(settings.classes)
    if settings.quantiles:
        return _quantiles(settings.quantiles, value)
    if not classes:
        if not isinstance(value, Real) or not abs(float(value)) <= LARGEST_NUMBER:
            raise ValueError("expected a finite number")
        return float(value)
    if isinstance(value, str | Real):
        # Of two classes, a number is the second's probability, unless it is an int that names another.
        is_label = (
            n_classes > 2
            or isinstance(value, str)
            or (isinstance(value, int) and value in classes != (0, 1))
        )
        if is_label and (code := settings.index.find(value)) != ABSENT:  # type: ignore[arg-type]
            return LABELS.outputs(np.array(code), settings.shape)
        if is_label or not 0 <= float(value) <= 1:
            one = (
                "the second's probability in [0, 1]" if n_classes == 2 else "a probability for each"
            )
            raise ValueError(f"expected one of the classes {listing(classes)}, or {one}")
        return float(value)
    chances = np.zeros(n_classes)
    if isinstance(value, Mapping):
        codes = [settings.index.find(label) for label in value]
        if ABSENT in codes:
            raise ValueError(f"the classes are {listing(classes)}")
        chances[codes] = list(value.values())
    elif isinstance(value, Sequence) and len(value) == n_classes:
        chances[:] = value
    else:
        raise ValueError(f"expected {n_classes} probabilities, for {listing(classes)}")
    if not (chances >= 0).all() or not abs(chances.sum() - 1) <= SUM_TOLERANCE:
        raise ValueError("probabilities must be 0 or more, and sum to 1")
    return settings.shape.from_classes(chances / chances.sum())


def _quantiles(levels: tuple[float, ...], value: object) -> Array:
    """A list in the order of the levels, or a mapping from any levels."""
    own, given = levels, value
    if isinstance(value, Mapping):
        pairs = sorted(zip(checked_levels(list(value)), value.values(), strict=True))
        own, given = tuple(level for level, _ in pairs), [x for _, x in pairs]
    row = np.array([given], float)
    if row.shape != (1, len(own)) or (len(own) == 1 and own != levels):
        raise ValueError(
            f"expected a quantile for each of {listing(levels)}, or a mapping by level"
        )
    if own == levels and np.abs(row).max() < LARGEST_NUMBER:
        return np.sort(row[0])
    return completed(row, own, levels)[0]

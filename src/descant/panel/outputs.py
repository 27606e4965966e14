"""How one prediction for each case is held: a number, probabilities, or quantiles."""

from dataclasses import dataclass

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError

#: Half a float32 step at 0.5: rounding must not decide between classes with the same votes.
_TIE = 3e-8


@dataclass(frozen=True)
class OutputShape:
    """The shape of a member's or a blend's output. This one is a number for each case.

    The methods also take several outputs, stacked on leading axes.
    """

    n_classes: int = 0

    @property
    def tail(self) -> tuple[int, ...]:
        """The axes after that of the cases."""
        return ()

    @property
    def width(self) -> int:
        """How many numbers a case has."""
        return self.tail[0] if self.tail else 1

    def constant(self, truth: Array | None, weights: Array | None) -> Array:
        """The best output that uses no member, as `width` numbers."""
        assert truth is not None
        return np.array([np.average(truth, weights=weights)])

    def perfect(self, truth: Array) -> Array:
        """The output of a member that is always right."""
        return truth.astype(float)

    def total(self, terms: Array) -> Array:
        """Terms in the shape of an output, summed within each case."""
        return terms

    def per_class(self, output: Array) -> Array:
        """Probabilities with the classes on the last axis."""
        raise DescantError("a regression has no classes")

    def from_classes(self, probabilities: Array) -> Array:
        """The inverse of `per_class`."""
        raise DescantError("a regression has no classes")

    def likeliest(self, output: Array) -> Array:
        """The class with the highest probability. A tie goes to the first class."""
        every = self.per_class(output)
        return (every >= every.max(axis=-1, keepdims=True) - _TIE).argmax(axis=-1).astype(np.int16)

    def true_class_probability(self, truth: Array, output: Array) -> Array:
        return self.per_class(output)[..., np.arange(len(truth)), truth]

    def softmax(self, logits: Array) -> Array:
        """Probabilities from logits of the same shape. Of two classes, these are log-odds."""
        logits = self.per_class(logits).astype(float)
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / (odds @ np.ones(self.n_classes))[..., None]


class EveryClass(OutputShape):
    """A probability for each class, on the last axis."""

    @property
    def tail(self) -> tuple[int, ...]:
        return (self.n_classes,)

    def constant(self, truth: Array | None, weights: Array | None) -> Array:
        # Jeffreys' prior, so that no class has probability 0.
        counts = np.full(self.n_classes, 0.5)
        if truth is not None:
            counts += np.bincount(truth, weights, self.n_classes)
        return counts / counts.sum()

    def perfect(self, truth: Array) -> Array:
        return (truth[..., None] == np.arange(self.n_classes)).astype(float)

    def total(self, terms: Array) -> Array:
        return terms.sum(axis=-1)

    def per_class(self, output: Array) -> Array:
        return output

    def from_classes(self, probabilities: Array) -> Array:
        return probabilities


class SecondClass(OutputShape):
    """Of two classes only the second's probability is held, which halves the memory and the work."""

    def constant(self, truth: Array | None, weights: Array | None) -> Array:
        return EveryClass(2).constant(truth, weights)[1:]

    def per_class(self, output: Array) -> Array:
        return np.stack([1 - output, output], axis=-1)

    def from_classes(self, probabilities: Array) -> Array:
        return probabilities[..., 1]

    def likeliest(self, output: Array) -> Array:
        return (output > 0.5 + _TIE).astype(np.int16)

    def true_class_probability(self, truth: Array, output: Array) -> Array:
        return np.abs(output - (truth == 0))

    def softmax(self, logits: Array) -> Array:
        return 1 / (1 + np.exp(np.minimum(-logits.astype(float), 700)))


@dataclass(frozen=True)
class EveryLevel(OutputShape):
    """A quantile for each level, on the last axis."""

    levels: tuple[float, ...] = ()

    @property
    def tail(self) -> tuple[int, ...]:
        return (len(self.levels),)

    def constant(self, truth: Array | None, weights: Array | None) -> Array:
        assert truth is not None
        return np.quantile(truth, self.levels, method="inverted_cdf", weights=weights)

    def perfect(self, truth: Array) -> Array:
        return np.repeat(truth[..., None], len(self.levels), axis=-1).astype(float)

    def total(self, terms: Array) -> Array:
        return terms.sum(axis=-1)


def output_shape(n_classes: int, levels: tuple[float, ...] = ()) -> OutputShape:
    """The shape for so many classes, or for quantiles at these levels. With neither, a number."""
    if levels:
        return EveryLevel(0, levels)
    return {0: OutputShape, 2: SecondClass}.get(n_classes, EveryClass)(n_classes)

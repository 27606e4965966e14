"""Means and votes."""

from typing import ClassVar, TypeVar

import numpy as np

from descant.aliases import Array
from descant.docstrings import with_shared_parameters
from descant.fusion.fitted import Fusion, accept, equal_weights, normalised
from descant.fusion.quantiles import quantile_rule
from descant.jit import kernel
from descant.panel import Panel
from descant.panel.kinds import LABEL_SMOOTHING
from descant.panel.map_reduce import joined

F = TypeVar("F", bound=Fusion)
#: Fewer votes than this are counted by NumPy in less time than loading Numba takes.
_WORTH_COMPILING = 200_000
#: With more classes than this, most get no vote on a case. Chosen by judgement.
_MANY_CLASSES = 40


class Average(Fusion):
    """The weighted mean of the members present; of their votes, if `vote`."""

    form: ClassVar[str] = "average"
    reads_triples: ClassVar[bool] = True
    vote: bool = False
    #: Ratings are averaged as numbers. Otherwise the output is the share of the votes for each.
    as_numbers: bool = False

    def _combine(self, block: Panel) -> Array:
        if not (self.vote or block.kind.votes):
            return mean_of_present(block, self.weights)
        totals = vote_totals(block, self.weights)
        if self.as_numbers:
            return between_grades(
                totals @ block.grade_values / totals.sum(axis=1).clip(1e-300), block
            )
        return normalised(totals) * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / block.n_classes

    def likeliest(self, panel: Panel) -> Array:
        # A subclass, such as a behaviour table, may overrule the vote.
        if type(self) is not Average or self.as_numbers or not votes_on_many_classes(panel):
            return panel.output_shape.likeliest(self.apply(panel))
        return most_voted(panel, self, self.weights, np.zeros(panel.n_classes))


def votes_on_many_classes(panel: Panel) -> bool:
    return panel.kind.votes and panel.n_classes > _MANY_CLASSES and not panel.is_partitioned


def most_voted(panel: Panel, fusion: Fusion, weights: Array, bias: Array) -> Array:
    """Each case's class of most weight and bias, with no table of cases by classes."""
    panel = panel.select(fusion.members)
    member, case, label = panel.triples()
    pairs, pair = np.unique(case.astype(np.int64) * panel.n_classes + label, return_inverse=True)
    (case, label), votes = np.divmod(pairs, panel.n_classes), np.bincount(pair, weights[member])
    # Of the classes that nobody voted for, only the first of most bias can win.
    case = np.r_[case, np.arange(panel.n_cases)]
    label = np.r_[label, np.full(panel.n_cases, bias.argmax())]
    scores, top = (
        np.r_[votes, np.zeros(panel.n_cases)] + bias[label],
        np.full(panel.n_cases, -np.inf),
    )
    np.maximum.at(top, case, scores)
    tied, winner = scores >= top[case] - 1e-9, np.full(panel.n_cases, panel.n_classes)
    np.minimum.at(winner, case[tied], label[tied])
    winner[np.bincount(case) == 1] = panel.output_shape.likeliest(fusion.prior)
    return winner.astype(np.int16)


def between_grades(ratings: Array, block: Panel) -> Array:
    """Probabilities on the two nearest grades, whose expected values are these ratings."""
    places = np.arange(block.n_classes)
    positions = np.interp(ratings, block.grade_values, places).round(12)
    return block.output_shape.from_classes((1 - np.abs(positions[:, None] - places)).clip(0))


def mean_of_present(block: Panel, weights: Array) -> Array:
    """The weighted mean of the outputs. Where only members of weight 0 answered, the plain one."""
    if block.is_sparse:
        member, case, value = block.triples()
        shares = weights[member] + 1e-12 * weights.max()
        outputs = block.kind.outputs(value, block.output_shape)
        shares /= np.bincount(case, shares)[case]
        total = np.zeros((block.n_cases, *outputs.shape[1:]))
        np.add.at(total, case, (outputs.T * shares).T)
        return total
    outputs = block.outputs()
    if not block.has_gaps:
        return np.tensordot(weights / weights.sum(), outputs, 1)
    weights = weights + 1e-12 * weights.max()
    total = np.tensordot(weights, np.nan_to_num(outputs), 1)
    return (total.T / np.maximum(weights @ block.present, 1e-300)).T


@kernel
def tally(labels: Array, weights: Array, n_classes: int) -> Array:
    """(cases, classes): the summed weight of the members that vote for each class."""
    votes = np.zeros((labels.shape[1], n_classes))
    for member in range(len(labels)):
        for case in range(labels.shape[1]):
            if labels[member, case] >= 0:
                votes[case, labels[member, case]] += weights[member]
    return votes


def vote_totals(block: Panel, weights: Array) -> Array:
    """As `tally`, of a block. A sparse one's grid is never filled."""
    size = block.n_classes
    if not block.is_sparse and block.n_members * block.n_cases > _WORTH_COMPILING:
        return tally(block.labels(), weights, size)
    member, case, value = block.triples()
    cells = case.astype(np.int64) * size + block.kind.labels(value, block.output_shape)
    return np.bincount(cells, weights[member], block.n_cases * size).reshape(-1, size).astype(float)


def summed_rows(block: Panel, tables: Array) -> Array:
    """(cases, classes): the sum of tables[member, its label] over the members present."""
    member, case, value = block.triples()
    cells = member * block.n_classes + block.kind.labels(value, block.output_shape)
    columns = tables.reshape(-1, block.n_classes).T
    return np.column_stack([np.bincount(case, column[cells], block.n_cases) for column in columns])


@joined
def vote_counts(panel: Panel) -> Array:
    """(cases, classes): how many members vote for each class."""
    ones = np.ones(panel.n_members)
    return np.concatenate([vote_totals(block, ones) for _, block in panel.blocks(by_triples=True)])


def average(panel: Panel, weights: Array, vote: bool = False) -> Average:
    """The mean with given weights, of the members whose weight is above 0."""
    kept = np.flatnonzero(weights > 0)
    members = tuple(panel.members[i] for i in kept)
    return Average(
        members=members, weights=weights[kept] / weights.sum(), prior=panel.prior(), vote=vote
    )


def equally_weighted(form: type[F], panel: Panel, **fields: object) -> F:
    """A fitted combiner that reads all the panel's members, and has no weights of its own."""
    shared = {"members": panel.members, "weights": equal_weights(panel), "prior": panel.prior()}
    return form.model_validate(shared | fields)


def from_logs(logs: Array) -> Array:
    """An output from (cases, classes) log-probabilities, each row known up to a constant."""
    return normalised(np.exp(logs - logs.max(axis=1, keepdims=True)))


@with_shared_parameters()
def mean(panel: Panel) -> Fusion:
    """The mean of the members present (Kittler et al. 1998). Ratings are averaged as numbers.

    Parameters
    ----------
    {panel}

    Returns
    -------
    Fusion
        The fitted combiner.

    Examples
    --------
    >>> panel = Panel.from_arrays([[1.5, 2.0], [2.5, None]], [2.0, 3.0], task="regression")
    >>> mean(panel).apply(panel).round(6).tolist()
    [2.0, 2.0]
    """
    if panel.levels:
        return quantile_rule(panel, "mean")
    return equally_weighted(Average, panel, as_numbers=panel.kind.ordered)


@with_shared_parameters()
def majority(panel: Panel) -> Average:
    """The plurality vote (Hansen & Salamon 1990). Its probabilities are smoothed vote shares.

    Parameters
    ----------
    {panel}

    Returns
    -------
    Fusion
        The fitted combiner.

    Examples
    --------
    >>> panel = Panel.from_arrays([["a"], ["b"], ["b"]])
    >>> majority(panel).apply(panel).round(2).tolist()
    [0.66]
    """
    accept("majority", panel)
    return average(panel, equal_weights(panel), vote=True)

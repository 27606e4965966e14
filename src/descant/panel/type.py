"""The Panel: what some members predicted on some cases."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Unpack
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike

from descant.aliases import Array, Label
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError, argument, listing
from descant.panel.kinds import ABSENT, KINDS, Kind
from descant.panel.map_reduce import summed
from descant.panel.options import ARRAY_OPTIONS_HELP, ArrayOptions
from descant.panel.outputs import OutputShape, output_shape
from descant.panel.schema import Schema
from descant.panel.stores import SparseStore, Triples, as_slice, gather

if TYPE_CHECKING:
    import polars as pl

    from descant.reading.roles import ReadOptions

MAX_MEMBERS = 10_000
MAX_CLASSES = 1_000

#: The values in a block: 16 MiB as float64. Chosen by judgement, to bound temporary arrays.
_BLOCK_CELLS = 1 << 21
_PER_CASE: tuple[str, ...] = ("truth", "ids", "groups", "times", "folds", "weights", "label_times")
_PER_CASE += ("origins", "scales", "keys", "features", "costs", "asked")

_with_options = with_shared_parameters(options=ARRAY_OPTIONS_HELP)


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """Predictions of some members on some cases, optionally with the truth.

    Build one with `from_arrays`, `from_frame`, `from_estimators` or `descant.read_panel`.
    A panel never changes. `select` and `take` return views that share its memory.

    Attributes
    ----------
    members : tuple of str
        The members' names.
    classes : tuple
        The labels in column order. Empty for regression.
    truth : ndarray or None
        Indices into `classes` (-1 if unknown), or numbers (NaN if unknown).
    ids, groups, times, folds, weights : ndarray or None
        One value for each case.
    label_times : ndarray or None
        When each case's truth became known; NaT or NaN if it never did.
    origins : ndarray or None
        When each forecast was made, or the first of `times` that its round forecasts if that is
        earlier. A truth is known at an origin only if its time is before it.
    costs : polars.DataFrame or None
        What each answer cost, with a column for each member.
    asked : polars.DataFrame or None
        In a cascade's new cases, whether each member's cell was filled, even with no usable answer.
    features : polars.DataFrame or None
        A row for each case. Dynamic selection finds a case's neighbours by it.
    keys : polars.DataFrame or None
        The columns that identify the cases, exactly as they were typed.
    scales : ndarray or None
        The size of a usual error on each case, such as its series' mean naive error.
    notes : tuple of str
        The choices made while reading.

    Examples
    --------
    >>> panel = Panel.from_arrays({"a": [0.9, 0.2], "b": [0.6, None]}, ["yes", "no"])
    >>> panel
    Panel(2 members, 2 cases, probabilities of 2 classes)
    >>> panel.present.tolist()
    [[True, True], [True, False]]
    """

    schema: Schema
    _store: Array | SparseStore
    #: For each member in the store, whether it is absent on any case there.
    _member_gaps: Array
    truth: Array | None = None
    ids: Array | None = None
    groups: Array | None = None
    times: Array | None = None
    folds: Array | None = None
    weights: Array | None = None
    label_times: Array | None = None
    features: pl.DataFrame | None = None
    keys: pl.DataFrame | None = None
    scales: Array | None = None
    origins: Array | None = None
    costs: pl.DataFrame | None = None
    asked: pl.DataFrame | None = None
    #: The same for a panel and all its views.
    origin: int = field(default_factory=lambda: uuid4().int)
    notes: tuple[str, ...] = ()
    _member_index: Array | None = None
    _case_index: Array | None = None
    #: In one partition, the prior of the whole panel.
    _prior: Array | None = None
    is_partitioned: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name in ("_store", *_PER_CASE):
            if isinstance(array := getattr(self, name), np.ndarray):
                array.flags.writeable = False

    @staticmethod
    @_with_options
    def from_arrays(
        predictions: ArrayLike | Mapping[str, ArrayLike],
        y: ArrayLike | None = None,
        *,
        members: Sequence[str] | None = None,
        classes: Sequence[Label] | None = None,
        quantiles: Sequence[float] | None = None,
        **options: Unpack[ArrayOptions],
    ) -> Panel:
        """Build a panel from arrays of predictions.

        Parameters
        ----------
        predictions : array-like or mapping
            Of shape (members, cases) or (members, cases, classes), or a mapping from each member's
            name to its predictions. NaN or None marks an absent member.
        y : array-like, optional
            The truth. NaN or None marks a case whose truth is unknown.
        members : sequence of str, optional
            The members' names. By default the mapping's keys, or "m0", "m1" and so on.
        classes : sequence, optional
            The labels of the last axis. By default the sorted labels of `y`.
        quantiles : sequence of float, optional
            The levels of the last axis, such as ``[0.1, 0.5, 0.9]``, if it holds quantiles.
        {options}

        Returns
        -------
        Panel
            The validated predictions.

        Examples
        --------
        >>> Panel.from_arrays([[1.0, 2.5, 3.5], [1.5, 2.0, 3.0]], [1.2, 2.2, 3.4]).members
        ('m0', 'm1')
        """
        from descant.reading.arrays import from_arrays

        return from_arrays(
            predictions, y, members=members, classes=classes, quantiles=quantiles, **options
        )

    @staticmethod
    def from_frame(
        frame: object, target: str | None = None, **options: Unpack[ReadOptions]
    ) -> Panel:
        """Build a panel from a wide or long table, by the rules of `descant.read_panel`.

        Parameters
        ----------
        frame : DataFrame
            A pandas, Polars or Arrow table.
        target : str, optional
            The truth's column.
        **options : ReadOptions
            The keywords of `descant.read_panel` that describe columns, such as ``id`` and ``ignore``.

        Returns
        -------
        Panel
            The validated predictions. Its `notes` list the choices that were made.

        Examples
        --------
        >>> import polars as pl
        >>> frame = pl.DataFrame({"a": [0.9, 0.2], "b": [0.6, 0.4], "y": ["yes", "no"]})
        >>> Panel.from_frame(frame, "y").members
        ('a', 'b')
        """
        from descant.reading.frames import from_frame

        return from_frame(frame, target, **options)

    @staticmethod
    @_with_options
    def from_estimators(
        models: object,
        X: object,
        y: ArrayLike | None = None,
        *,
        cv: object = None,
        **options: Unpack[ArrayOptions],
    ) -> Panel:
        """Build a panel from what scikit-learn estimators predict.

        Parameters
        ----------
        models : list, mapping or estimator
            Estimators, a mapping from name to estimator, or a fitted scikit-learn ensemble, alone
            or at the end of a pipeline.
        X : array-like or DataFrame
            The cases' features.
        y : array-like, optional
            The truth.
        cv : int, splitter or iterable of splits, optional
            If given, clones of the models are fitted and the predictions are out of fold.
            Otherwise the models must be fitted already.
        {options}

        Returns
        -------
        Panel
            A member for each estimator. Cases that `cv` never holds out are left out.

        Examples
        --------
        >>> from sklearn.linear_model import LinearRegression, Ridge
        >>> X, y = [[0], [1], [2], [3]], [0.1, 1.2, 1.9, 3.1]
        >>> Panel.from_estimators({"ols": LinearRegression(), "ridge": Ridge()}, X, y, cv=2)
        Panel(2 members, 4 cases, numbers)
        """
        from descant.reading.estimators import from_estimators

        return from_estimators(models, X, y, cv=cv, **options)

    def __repr__(self) -> str:
        of = f" of {self.n_classes} classes" if self.classes else ""
        of = f" at {len(self.levels)} levels" if self.levels else of
        return f"Panel({self.n_members} members, {self.n_cases} cases, {self.kind}{of})"

    @property
    def kind(self) -> Kind:
        return KINDS[self.schema.kind]

    @property
    def output_shape(self) -> OutputShape:
        """How a fused output for these cases is held."""
        return output_shape(self.n_classes, self.levels)

    @property
    def members(self) -> tuple[str, ...]:
        return self.schema.members

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels in column order; of two, the second is the positive one."""
        return self.schema.classes

    @property
    def levels(self) -> tuple[float, ...]:
        """Of quantiles, their levels from low to high. Otherwise empty."""
        return self.schema.levels

    @property
    def n_members(self) -> int:
        return len(self.members)

    @property
    def n_cases(self) -> int:
        return self._store.shape[1] if self._case_index is None else len(self._case_index)

    @property
    def positions(self) -> Array:
        """Each case's place in the panel that this one is a view of."""
        return np.arange(self.n_cases) if self._case_index is None else self._case_index

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def grade_values(self) -> Array:
        """A number for each class of ratings: the class if all are numbers, or else its position."""
        if any(isinstance(label, str) for label in self.classes):
            return np.arange(self.n_classes, dtype=float)
        return np.array(self.classes, float)

    @cached_property
    def values(self) -> Array:
        """All the predictions, members first.

        Labels are int16 class indices (-1 if absent) and numbers float64. Probabilities are
        float32 (members, cases, classes), except that of two classes only the second is held.
        Quantiles are float64 (members, cases, levels).
        """
        if isinstance(self._store, SparseStore):
            member, case, value = self.triples()
            shape = (self.n_members, self.n_cases, *value.shape[1:])
            values = np.full(shape, self.kind.absent, value.dtype)
            values[member, case] = value
        else:
            values = gather(self._store, self._member_index, self._case_index)
        values.flags.writeable = False
        return values

    @property
    def is_sparse(self) -> bool:
        """Whether only the answers are held. Use `triples` then: `values` fills the whole grid."""
        return isinstance(self._store, SparseStore)

    def triples(self) -> Triples:
        """List the answers that were given.

        Returns
        -------
        Triples
            The arrays `member`, `case` and `value`, with an entry for each answer, in order of case.
        """
        return self._triples

    @cached_property
    def _triples(self) -> Triples:
        if isinstance(self._store, SparseStore):
            return self._store.triples(self._member_index, self._case_index)
        case, member = (index.astype(np.int32) for index in np.nonzero(self.present.T))
        return Triples(member, case, self.values[member, case])

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any member is absent on any case."""
        if self.is_sparse:
            return len(self.triples().case) < self.n_members * self.n_cases
        return bool(
            self._member_gaps[as_slice(self._member_index)].any() and _parts_with_gaps(self)
        )

    @property
    def present(self) -> Array:
        """(members, cases): true where the member answered."""
        return self.kind.present(self.values, self.output_shape)

    @summed
    def answers(self) -> Array:
        """Count what each member answered.

        Returns
        -------
        ndarray of shape (members,)
            The summed weight of the cases that each member answered.
        """
        if self.is_sparse:
            member, case, _ = self.triples()
            return np.bincount(member, self.case_weights[case], self.n_members)
        return np.sum([block.present @ block.case_weights for _, block in self.blocks()], axis=0)

    @property
    def y(self) -> Array:
        """The truth, where a method needs it for every case."""
        if self.truth is None:
            raise DescantError(f"this needs the truth: name its column with {argument('target')}")
        if unknown := self.n_cases - np.count_nonzero(self.has_truth):
            raise DescantError(f"{unknown:,} cases have no truth: use panel.labelled()")
        return self.truth

    @cached_property
    def has_truth(self) -> Array:
        """(cases,): true where the truth is known."""
        if self.truth is None:
            return np.zeros(self.n_cases, bool)
        return self.truth != ABSENT if self.classes else ~np.isnan(self.truth)

    @cached_property
    def case_weights(self) -> Array:
        """The case weights, all 1 if none were given."""
        return np.ones(self.n_cases) if self.weights is None else self.weights

    def mean_costs(self) -> dict[str, float]:
        """What each member's answers cost on average.

        Returns
        -------
        dict of str to float
            Empty if the panel holds no costs.
        """
        means = {} if self.costs is None else self.costs.mean().row(0, named=True)
        return {name: cost for name, cost in means.items() if cost is not None}

    def prior(self) -> Array:
        """The output that uses no member.

        Returns
        -------
        ndarray
            The smoothed class shares (of two classes, only the second), or the truth's mean or
            quantiles.
        """
        if self._prior is not None:
            return self._prior
        if self.truth is None and not self.classes:
            return np.atleast_1d(np.divide(*_sum_and_count(self)))
        return self.output_shape.constant(None if self.truth is None else self.y, self.weights)

    def labels(self) -> Array:
        """The class that each member favours. A tie goes to the first class.

        Returns
        -------
        ndarray of shape (members, cases)
            Indices into `classes`, and -1 where the member is absent.
        """
        labels = self.kind.labels(self.values, self.output_shape)
        if self.has_gaps and not self.kind.votes:
            labels[~self.present] = ABSENT
        return labels

    def outputs(self) -> Array:
        """The predictions in the shape of a fused output.

        Returns
        -------
        ndarray
            `values`, with labels as smoothed one-hot probabilities. NaN marks an absent member.
        """
        return self.kind.outputs(self.values, self.output_shape)

    def probabilities(self) -> Array:
        """Every class's probability, also when there are only two.

        Returns
        -------
        ndarray of shape (members, cases, classes)
            NaN marks an absent member.
        """
        return self.output_shape.per_class(self.outputs())

    def filled(self, fallback: Array) -> Array:
        """The outputs, with each gap filled by the mean of the members that answered.

        Parameters
        ----------
        fallback : ndarray
            The output for a case that no member answered, such as `prior()`.

        Returns
        -------
        ndarray
            In the shape of `outputs()`.
        """
        outputs = self.outputs()
        if not self.has_gaps:
            return outputs
        absent = np.isnan(outputs)
        count = len(outputs) - absent.sum(axis=0)
        mean = np.where(absent, 0, outputs).sum(axis=0, dtype=np.float64) / np.maximum(count, 1)
        return np.where(absent, np.where(count > 0, mean, fallback).astype(outputs.dtype), outputs)

    def decode(self, codes: Array) -> Array:
        """Turn class indices into the user's labels.

        Parameters
        ----------
        codes : ndarray of int
            Indices into `classes`.

        Returns
        -------
        ndarray
            The labels, in the shape of `codes`.
        """
        mixed = len({type(label) for label in self.classes}) > 1
        return np.array(self.classes, dtype=object if mixed else None)[codes]

    def select(self, members: Sequence[str] | Sequence[int] | Array) -> Panel:
        """Keep some of the members.

        Parameters
        ----------
        members : sequence of str, int or bool
            Their names, their positions or a mask.

        Returns
        -------
        Panel
            A view with those members, in the order given.
        """
        chosen: Any = members
        if len(chosen) and isinstance(chosen[0], str):
            position = {name: i for i, name in enumerate(self.members)}
            if unknown := [name for name in chosen if name not in position]:
                raise DescantError(f"no member {listing(unknown)} among {listing(self.members)}")
            chosen = [position[name] for name in chosen]
        index = np.arange(self.n_members)[np.asarray(chosen, None if len(chosen) else int)]
        if len(index) == 0 or len(set(index)) < len(index):
            raise DescantError("select at least one member, and none twice")
        if np.array_equal(index, np.arange(self.n_members)):
            return self
        schema = self.schema.select([self.members[i] for i in index])
        stored = index if self._member_index is None else self._member_index[index]
        return replace(self, schema=schema, _member_index=stored)

    def take(self, cases: slice | Sequence[int] | Array) -> Panel:
        """Keep some of the cases.

        Parameters
        ----------
        cases : slice, or sequence of int or bool
            A slice, their positions or a mask.

        Returns
        -------
        Panel
            A view with those cases, in the order given.
        """
        rows = cases if isinstance(cases, slice) else np.asarray(cases)
        if isinstance(rows, slice):
            index = np.arange(*rows.indices(self.n_cases))
        else:
            rows = index = np.arange(self.n_cases)[rows]
        stored = index if self._case_index is None else self._case_index[rows]
        per_case = {n: held[rows] for n in _PER_CASE if (held := getattr(self, n)) is not None}
        return replace(self, _case_index=stored, **per_case)

    def with_features(self, features: object) -> Panel:
        """Attach the cases' features, for dynamic selection.

        Parameters
        ----------
        features : array-like or DataFrame
            A row for each case.

        Returns
        -------
        Panel
            The same predictions, with `features` set.
        """
        from descant.reading.features import frame_of

        return replace(self, features=frame_of(features, self.n_cases))

    def with_values(self, values: Array) -> Panel:
        """Replace the predictions, and keep the members and the cases.

        Parameters
        ----------
        values : ndarray
            In the shape and type of `values`, with the same gaps. It is not validated.

        Returns
        -------
        Panel
            In memory.
        """
        return self._with_store(values)

    def with_triple_values(self, value: Array) -> Panel:
        """Replace each answer, without filling the grid.

        Parameters
        ----------
        value : ndarray
            In the shape, type and order of `triples().value`. It is not validated.

        Returns
        -------
        Panel
            A sparse panel of the same members and cases.
        """
        member, case, _ = self.triples()
        return self._with_store(SparseStore.of(member, case, value, self.n_members, self.n_cases))

    def _with_store(self, store: Array | SparseStore) -> Panel:
        kept = {each.name: getattr(self, each.name) for each in fields(self) if each.name[0] != "_"}
        gaps = self._member_gaps[as_slice(self._member_index)]
        return Panel(_store=store, _member_gaps=gaps, _prior=self._prior, **kept)

    def sample(self, most: int) -> Panel:
        """Keep a random sample of the cases. The same panel always gives the same sample.

        Parameters
        ----------
        most : int
            The most cases to keep.

        Returns
        -------
        Panel
            In memory, with the cases in their original order.
        """
        if self.n_cases <= most:
            return self.fetched()
        chosen = np.random.default_rng(0).choice(self.n_cases, most, replace=False)
        return self.take(np.sort(chosen)).fetched()

    @property
    def fits_in_memory(self) -> bool:
        """Whether `values` can be had. Only a Dask panel can be too large."""
        return True

    def fetched(self) -> Panel:
        """Load a Dask panel into memory.

        Returns
        -------
        Panel
            An in-memory panel is returned as it is.
        """
        return self

    def labelled(self) -> Panel:
        """Keep the cases whose truth is known.

        Returns
        -------
        Panel
            A view with those cases. A panel with no truth is returned as it is.
        """
        return self if self.truth is None or self.has_truth.all() else self.take(self.has_truth)

    def blocks(self, by_triples: bool = False) -> Iterator[tuple[slice, Panel]]:
        """Cut the cases into runs that are small enough to expand in memory.

        Parameters
        ----------
        by_triples : bool
            Promise to read a sparse panel's runs through `triples` only. They can then be longer.

        Yields
        ------
        tuple of slice and Panel
            A run's place among the cases, and its view.
        """
        # Labels are seldom expanded for all members at once, and then only to float32.
        columns = -(-self.n_classes // 16) if self.kind.votes else self.output_shape.width
        width = 1 if by_triples and self.is_sparse else self.n_members * columns
        size = max(_BLOCK_CELLS // max(width, self.n_classes), 64)
        if size >= self.n_cases:
            yield slice(0, self.n_cases), self
            return
        for start in range(0, self.n_cases, size):
            rows = slice(start, min(start + size, self.n_cases))
            yield rows, self.take(rows)


@summed
def _parts_with_gaps(panel: Panel) -> int:
    return int(not all(block.present.all() for _, block in panel.blocks()))


@summed
def _sum_and_count(panel: Panel) -> tuple[Array, int]:
    if panel.is_sparse:
        return panel.triples().value.sum(), len(panel.triples().value)
    return np.nansum(panel.values, axis=(0, 1)), panel.present.sum()

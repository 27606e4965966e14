"""Create, prune and fuse, behind `fit` and `predict`."""

import time
from contextlib import closing
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from descant.aliases import Array, Label, PathLike
from descant.catalog import Spec
from descant.docstrings import with_shared_parameters
from descant.errors import require_range
from descant.metrics import MetricLike
from descant.panel import Panel
from descant.panel.options import ARRAY_OPTIONS_HELP, ArrayOptions
from descant.parallel.executors import make_executor
from descant.parallel.forks import is_forked, with_polars
from descant.pools.data import described_rows
from descant.pools.estimator import Seed, draw_seed, parameters
from descant.pools.named_members import NamedMembers
from descant.progress import Progress
from descant.reading.estimators import rows_of
from descant.reading.features import table_of
from descant.tables.table import Table
from descant.training.startup import import_learners
from descant.validation.splits import Folds
from descant.workflows.fitted_model import Model
from descant.workflows.fitting import Settings, fit_model, forget_checkpoints
from descant.workflows.recipe import MaxMembers


@parameters
class _Ensemble(NamedMembers):
    """What the classifier and the regressor share.

    Parameters
    ----------
    pool : str, list or mapping, optional
        By default boosting, forests, kernels, linear models, neighbours and networks. It may be the
        name of a creation method, such as ``"bagging:n_members=20"``, or your own estimators, as a
        list or by name. Those that are fitted already are used as they are.
    time_limit : float, optional
        Seconds. Members that do not fit into it are skipped, and time that is left over goes to
        variants of the default members.
    max_latency : float, optional
        The most seconds that predicting one row may take, as measured on this machine. The members
        that add least for their time are left out.
    {metric}
    {max_members}
    {prune}
    {fuse}
    cv : int or splitter
        A number of folds, or a scikit-learn splitter. It may hold no row out twice.
    follow_drift : bool
        If the truth drifts with a date column and `cv` is a number, train each fold on earlier rows
        only. Turn this off if new rows will not be later than these.
    {n_jobs}
    {random_state}
    checkpoint : path, optional
        A folder from which an interrupted fit resumes.
    {progress}
    """

    _members_parameter = "pool"
    pool: object = None
    _: KW_ONLY
    time_limit: float | None = None
    max_latency: float | None = None
    metric: MetricLike = None
    max_members: MaxMembers = None
    prune: Spec | None = None
    fuse: Spec | None = None
    cv: Folds = 5
    follow_drift: bool = True
    n_jobs: int | None = -1
    random_state: Seed = 0
    checkpoint: PathLike | None = None
    progress: Progress | None = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Train the members out of fold, blend them, and refit those that are kept.

        Parameters
        ----------
        X : array-like or data frame
            A row for each case.
        y : array-like
            Each row's class or number.
        sample_weight : array-like, optional
            Case weights, 0 or more. A weight of 2 equals a repeated row.
        groups : array-like, optional
            Rows of one group stay together wherever rows are held out.
        times : array-like, optional
            Dates or numbers. Each fold then trains on the past only.

        Returns
        -------
        self
            The fitted estimator.
        """
        if is_forked():
            return self._set_model(
                with_polars(lambda: self.fit(X, y, sample_weight, groups, times).model_)
            )
        require_range("time_limit", self.time_limit, 1e-9)
        deadline = time.monotonic() + (self.time_limit or np.inf)
        X = _checked(X)
        data, kept = described_rows(
            table_of(X).height, y, is_classifier(self), sample_weight, groups, times
        )
        seed = (
            self.random_state
            if isinstance(self.random_state, int)
            else draw_seed(self.random_state)
        )
        folder = Path(self.checkpoint) if self.checkpoint else None
        blending = {
            name: getattr(self, name) for name in ("metric", "max_members", "prune", "fuse")
        }
        positive = getattr(self, "positive", None)
        settings = Settings(
            self.pool, self.cv, seed, positive, deadline, folder, self.progress, blending,
            follow_drift=self.follow_drift, max_latency=self.max_latency,
            cascade=getattr(self, "cascade", False),
        )  # fmt: skip
        with closing(
            make_executor(self.n_jobs, self.time_limit is not None, import_learners)
        ) as executor:
            self._set_model(fit_model(rows_of(X, kept), data, settings, executor, []))
        if settings.checkpoint is not None:
            forget_checkpoints(settings.checkpoint)
        return self

    def predict(self, X: Any) -> Array:
        """Predict some rows. A frame's columns are matched by name, and others are ignored.

        Parameters
        ----------
        X : array-like or data frame
            A row for each case.

        Returns
        -------
        ndarray
            A class or number for each row.
        """
        return self._model().predict(_checked(X))

    @with_shared_parameters(options=ARRAY_OPTIONS_HELP)
    def panel(self, X: Any, y: Any = None, **options: Unpack[ArrayOptions]) -> Panel:
        """The kept members' predictions for some rows.

        Parameters
        ----------
        X : array-like or data frame
            A row for each case.
        y : array-like, optional
            The truth.
        {options}

        Returns
        -------
        Panel
            A member for each that the blend kept.
        """
        own = self._model().panel(_checked(X))
        if y is None and not options:
            return own
        values = own.probabilities() if own.classes else own.values
        options["schema"] = own.schema
        return Panel.from_arrays(
            values, y, members=own.members, classes=own.classes or None, **options
        )

    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _set_model(self, model: Model) -> Self:
        self.model_, self.blend_ = model, model.blend
        self.n_features_in_ = len(model.inputs.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.inputs.library is not None:
            self.feature_names_in_ = np.array(model.inputs.columns, dtype=object)
        if model.classes is not None:
            self.classes_ = model.classes
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _checked(X: Any) -> Any:
    if isinstance(X, Table) or hasattr(X, "columns"):
        return X
    X = check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
    try:
        return X.astype(float) if X.dtype == object else X
    except ValueError:  # Some columns hold text.
        return X


@parameters
class EnsembleClassifier(ClassifierMixin, _Ensemble):  # type: ignore[misc]
    """Train a pool on a raw table, predict out of fold, blend, and keep the members that count.

    Parameters
    ----------
    positive : label, optional
        Of two classes, the one that a metric such as f1 is about.
    cascade : bool
        Run later members only on the rows that are still unsure. Their order follows their measured
        times, so it can differ from run to run.

    Attributes
    ----------
    blend_ : Blend
        The kept members, the estimate and the notes. `descant.report(model)` shows them.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.dummy import DummyClassifier
    >>> X = np.linspace(-1, 1, 60)[:, None]
    >>> model = EnsembleClassifier([LogisticRegression(), DummyClassifier()]).fit(X, X[:, 0] > 0)
    >>> list(model.blend_.members), model.predict([[0.5]]).tolist()
    (['LogisticRegression'], [True])
    """

    _: KW_ONLY
    positive: Label | None = None
    cascade: bool = False

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability.

        Parameters
        ----------
        X : array-like or data frame
            A row for each case.

        Returns
        -------
        ndarray
            (cases, classes) probabilities, in the order of `classes_`.
        """
        return self._model().probabilities(_checked(X))


@parameters
class EnsembleRegressor(RegressorMixin, _Ensemble):  # type: ignore[misc]
    """Train a pool on a raw table, predict numbers out of fold, and keep the members that count.

    Parameters
    ----------

    Attributes
    ----------
    blend_ : Blend
        The kept members, the estimate and the notes. `descant.report(model)` shows them.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.linspace(-1, 1, 60)[:, None]
    >>> EnsembleRegressor([LinearRegression()]).fit(X, 2 * X[:, 0]).predict([[0.5]]).round(2).tolist()
    [1.0]
    """


def estimator_of(model: Model) -> _Ensemble:
    return (EnsembleRegressor() if model.classes is None else EnsembleClassifier())._set_model(
        model
    )

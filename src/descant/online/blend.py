"""OnlineBlend: fusion a case at a time, in memory."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from threading import RLock
from time import time as now
from typing import Any

import numpy as np

from descant.aliases import Label
from descant.docstrings import with_shared_parameters
from descant.online import inputs, packing
from descant.online.recent import Recent, of_window
from descant.online.roster import Roster
from descant.online.settings import PARAMETERS, Settings
from descant.online.starting import Start, classes_of, started
from descant.online.times import Length, Moment, cases_or_time, timestamp
from descant.panel.quantiles import sorted_levels

_ENTRIES = PARAMETERS | {
    "case_id": """case_id : hashable
        A case that was predicted.""",
    "time": """time : datetime, str or float, optional
        When it happened: a date and time, ISO 8601 text or seconds since 1970. By default, now.""",
    "member": """member : str
        The member's name.""",
}
_documented = with_shared_parameters(**_ENTRIES)


@_documented
class OnlineBlend:
    """Fuses predictions now, and learns from the truth whenever it arrives.

    Parameters
    ----------
    classes : sequence of labels, optional
        The classes, with the positive one second of two. Leave it out to fuse numbers.
    {rule}
    {window}
    {default}
    {cutoff}
    {costs}
    {flagged_only}
    quantiles : sequence of float, optional
        To fuse quantiles, their levels from low to high.
    start : Panel or Blend, optional
        A history to learn from first, or an offline blend whose weights to begin with. It supplies
        the classes or the levels.

    Examples
    --------
    >>> live = OnlineBlend(classes=[0, 1], rule="market")
    >>> round(live.predict("tx-17", {"rules": 0.2, "gbm": 0.7}), 2)
    0.45
    >>> live.learn("tx-17", 1)
    >>> {name: round(weight, 2) for name, weight in live.weights.items()}
    {'rules': 0.36, 'gbm': 0.64}
    """

    def __init__(
        self,
        classes: Iterable[Label] | None = None,
        rule: str = "auto",
        *,
        window: Length = 100_000,
        default: Label | None = None,
        cutoff: float | None = None,
        cost: float | None = None,
        benefit: float | None = None,
        flagged_only: bool = False,
        quantiles: Sequence[float] | None = None,
        start: Start | None = None,
    ) -> None:
        given = classes_of(start) if classes is None else classes
        labels = tuple(c.item() if isinstance(c, np.generic) else c for c in given)
        window = cases_or_time(window, "window")
        levels = sorted_levels(getattr(start, "levels", ()) if quantiles is None else quantiles)
        self.settings = Settings(
            labels, rule, window, default, cutoff, cost, benefit, flagged_only, levels
        )
        self._state, self._lock = started(self.settings, start), RLock()
        self._acquire, self._release = self._lock.acquire, self._lock.release

    def __repr__(self) -> str:
        size = f"{len(self.members)} members, {self.counts['cases']:,} cases"
        return f"OnlineBlend({self.settings.rule}, {size})"

    @_documented
    def predict(
        self,
        case_id: Hashable,
        predictions: Mapping[str, object],
        time: Moment | None = None,
        weight: float | None = None,
    ) -> Any:
        """Fuse one case's predictions.

        Parameters
        ----------
        case_id : hashable
            The name by which `learn` and `decide` will find the case.
        predictions : mapping
            By member: a number, the second class's probability, a label, probabilities in a list
            or by class, or quantiles in a list or by level. A member that is left out, or gives
            None or NaN, is absent.
        {time}
        weight : float, optional
            How much the case counts in learning, such as its amount. By default, 1.

        Returns
        -------
        float or dict
            The fused number, the second of two classes' probability, a probability by class, or a
            quantile by level.
        """
        state = self._state
        self._acquire()  # Twice as quick as a with statement, which would be a tenth of the call.
        try:
            if time is None and weight is None and type(predictions) is dict:
                fused = state.predict(case_id, predictions)
                if fused is not None:
                    return fused
            settings, encoded = self.settings, state.check_prediction(case_id, predictions)
            counted = 1.0 if weight is None else inputs.case_weight(settings, weight)
            when = state.check_time(time)
            case = state.cases.get(case_id) or state.answer(case_id, encoded, when, counted)
            return settings.public(packing.answer_in(settings, case[2]))
        finally:
            self._release()

    @_documented
    def learn(self, case_id: Hashable, truth: Label, time: Moment | None = None) -> None:
        """Give a case its truth. Labels may come in any order.

        Parameters
        ----------
        {case_id}
        truth : label or float
            Its class, or its number.
        {time}
        """
        self._acquire()
        try:
            self._state.learn(case_id, truth, now() if time is None else timestamp(time))
        finally:
            self._release()

    @_documented
    def correct(self, case_id: Hashable, truth: Label, time: Moment | None = None) -> None:
        """Replace a case's truth. What the old one taught is taken back.

        Parameters
        ----------
        {case_id}
        truth : label or float
            Its right class, or number.
        {time}
        """
        state = self._state
        with self._lock:
            when = now() if time is None else timestamp(time)
            state.correct(state.case(case_id), state.code_of(truth), when)

    @_documented
    def decide(self, case_id: Hashable) -> Label:
        """The answer to act on.

        Parameters
        ----------
        {case_id}

        Returns
        -------
        label or float
            The class that the cut-off gives, or else the likeliest class, the fused number, or
            the fused median.
        """
        record = self._state.case(case_id)[2]
        return self.settings.decision(packing.answer_in(self.settings, record))

    @_documented
    def shadow(self, member: str) -> None:
        """Score a member, known or not, but give it no say until it is promoted.

        Parameters
        ----------
        {member}
        """
        with self._lock:
            self._state.change_member(Roster.shadow, member)

    @_documented
    def promote(self, member: str) -> None:
        """Give a member in shadow its say.

        Parameters
        ----------
        {member}
        """
        with self._lock:
            self._state.change_member(Roster.promote, member)

    @_documented
    def retire(self, member: str) -> None:
        """Forget a member's weight, and ignore its predictions until it is readmitted.

        Parameters
        ----------
        {member}
        """
        with self._lock:
            self._state.change_member(Roster.retire, member)

    @_documented
    def readmit(self, member: str) -> None:
        """Let a retired member join again, as a newcomer.

        Parameters
        ----------
        {member}
        """
        with self._lock:
            self._state.change_member(Roster.readmit, member)

    @property
    def members(self) -> list[str]:
        """Those that have answered a case, and are neither in shadow nor retired."""
        with self._lock:
            return self._state.members

    @property
    def statuses(self) -> dict[str, str]:
        """For every known member: "active", "newcomer", "shadow" or "retired"."""
        with self._lock:
            return self._state.statuses

    @property
    def recent(self) -> Recent:
        """The latest losses of the blend, the plain mean and each member; flag rate and label delay."""
        with self._lock:
            return of_window(self._state)

    @property
    def weights(self) -> dict[str, float]:
        """Each member's share of the weight, were all to answer the next case."""
        with self._lock:
            return self._state.weights

    @property
    def wealth(self) -> dict[str, float]:
        """In a market, each member's money, less what is staked on pending cases."""
        return self._state.wealth

    @property
    def counts(self) -> dict[str, int]:
        """Cases answered, labelled, pending and expired, and labels held back as one-sided."""
        return self._state.counts

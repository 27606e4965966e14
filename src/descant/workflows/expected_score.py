"""What cross-validation says of a blend. It is saved with the blend."""

from dataclasses import dataclass

from descant.validation.intervals import Interval

BEST_SINGLE, CONSTANT, FULL_BLEND = "best_single", "constant", "full_blend"
#: Why a member is set aside if it alone costs more than the budget.
OVER_BUDGET = "over budget"


@dataclass(frozen=True)
class Estimate(Interval):
    """The score to expect on new cases, and the gain over the best single member."""

    gain: Interval
    #: The best single member, chosen inside each fold; the mean, median or vote of all; a constant.
    baselines: dict[str, float]
    method: str
    n_cases: int
    #: Whether the blend, or else the best member, is clearly better than the constant prediction.
    beats_constant: bool = True
    #: The baseline that was kept in place of the fitted blend, and the score that the blend had.
    replaced_by: str | None = None
    replaced_score: float | None = None
    #: If the folds chose different best members: the gain over the one that is best on all the cases.
    gain_over_overall_best: Interval | None = None


@dataclass(frozen=True)
class CascadeEstimate:
    """A cascade's stages, and what it is expected to cost and to give up."""

    order: tuple[str, ...]
    #: For each member, the share of the training cases that call it, and the mean cost of a call.
    reached: tuple[float, ...]
    costs: tuple[float, ...]
    #: The mean cost of a case, and that of calling every member of the full blend.
    cost: Interval
    full_cost: float
    #: The member that it was to do as well as, or None for the full blend. Its cost, and the gain over it.
    match: str | None
    rival_cost: float
    lead: Interval
    #: If unsure cases go to a person: the limit, their share, and the error rate on the rest.
    max_error: float | None = None
    to_person: Interval | None = None
    error: Interval | None = None


@dataclass(frozen=True)
class Frontier:
    """Pairs of a cost and a score. It names members that were dropped, so it is never saved."""

    cascades: list[tuple[float, float]]
    members: dict[str, tuple[float, float]]

"""Why an ensemble works, or does not."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from descant import diversity
from descant.aliases import Array
from descant.diversity.decompositions import Ambiguity, GoodAndBad
from descant.diversity.levels import Levels
from descant.diversity.pair_measures import PairCounts, correlation, double_fault, label_kappa
from descant.diversity.pool_measures import member_ambiguity
from descant.diversity.repeated import BiasVarianceCovariance, BiasVarianceDiversity
from descant.diversity.tallies import Tallies
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError
from descant.fusion.gram import error_gram
from descant.fusion.weighting import optimal_weights
from descant.metrics import Metric, MetricLike, resolve
from descant.metrics.members import member_losses
from descant.panel import Panel
from descant.panel.kinds import Kind
from descant.panel.map_reduce import joined
from descant.progress import Progress
from descant.pruning.running import running_mean
from descant.reading.quantiles import as_points
from descant.workflows.forecast_scores import ForecastScores, MemberSkill
from descant.workflows.prechecks import usable_cases

#: Optimal weights take cubic time in the members. The limit was chosen by judgement.
_MOST_FOR_OPTIMAL_WEIGHTS = 2_000


@dataclass(frozen=True)
class MemberAudit:
    """One member. What the panel cannot show is None."""

    #: The share of the cases that it answered.
    answered: float
    near_duplicate_of: str | None = None
    #: How often it differs from the plurality vote.
    ambiguity: float | None = None
    score: float | None = None
    #: How much worse the mean or vote scores without it; negative if it does harm.
    loss_without: float | None = None
    #: Its share of wrong labels among those that it gave.
    error: float | None = None
    #: The ids, or else the positions, of the cases that it alone gets right.
    only_right: Array | None = None
    #: Of quantiles: its loss relative to the members' median, and its intervals' coverage.
    skill: MemberSkill | None = None


@dataclass(frozen=True)
class Audit:
    """A pool's diversity, and what it does to the pool's mean or vote."""

    n_cases: int
    kind: Kind
    members: dict[str, MemberAudit]
    measures: dict[str, float]
    #: (members, members): the correlation of errors or, without the truth, of predictions.
    likeness: Array = field(repr=False)
    label_kappa: Array | None = field(default=None, repr=False)
    metric: Metric | None = None
    ensemble_score: float | None = None
    #: Predictions and their observed counterparts; docs/audit.md lists the keys.
    theory: dict[str, float] = field(default_factory=dict)
    levels: Levels | None = None
    ambiguity: Ambiguity | None = None
    good_and_bad: GoodAndBad | None = None
    bias_variance_covariance: BiasVarianceCovariance | None = None
    bias_variance_diversity: tuple[BiasVarianceDiversity, ...] = ()
    notes: tuple[str, ...] = ()


@with_shared_parameters()
def audit(
    panel: Panel | Sequence[Panel], *, metric: MetricLike = None, progress: Progress | None = None
) -> Audit:
    """Measure a pool in every way that its panel allows. `metric` scores the members and their mean.

    Parameters
    ----------
    panel : Panel or sequence of Panel
        Several panels are repeated trainings (see `repeated_panels`). They add the bias-variance
        decompositions, and the rest describes the first.
    {metric}
    {progress}

    Returns
    -------
    Audit
        The measures, the members, the theory and the decompositions.

    Examples
    --------
    >>> votes = [[0, 1, 1, 0], [0, 1, 0, 1], [1, 1, 1, 1]]
    >>> audit(Panel.from_arrays(votes, [0, 1, 1, 1])).measures["disagreement"]
    0.5
    """
    given = list(panel) if isinstance(panel, Sequence) else [panel]
    if not given or not all(isinstance(each, Panel) for each in given):
        raise DescantError("audit takes a Panel, or a list of them")
    notes = list(given[0].notes)
    first = usable_cases(given[0], notes)
    if first.n_members < 2:
        raise DescantError(f"an audit needs at least two members, not only {first.members[0]!r}")
    if first.levels:
        return _of_quantiles(given, first, metric, notes)
    step = progress or (lambda *_: None)

    step("Measuring", 0, 3)
    counts = PairCounts(first)
    result = _measured(first, counts, notes)
    if first.truth is None and len(given) == 1:
        return result
    step("Leaving each member out", 1, 3)
    result = _with_scores(result, first, resolve(metric, first))
    step("Decomposing the error", 2, 3)
    result = _with_averaging(result, first)
    if first.classes:
        result = _with_votes(result, counts)
    return _with_repeats(result, given) if len(given) > 1 else result


def _of_quantiles(given: list[Panel], panel: Panel, metric: MetricLike, notes: list[str]) -> Audit:
    """Members are scored on all their quantiles. How they differ is measured on their medians."""
    notes.append("Diversity and the decomposition are those of the members' medians.")
    result = replace(
        audit([as_points(each) for each in given]), kind=panel.kind, notes=tuple(notes)
    )
    if panel.truth is None:
        return result
    panel, chosen = panel.take(panel.present.sum(axis=0) > 0), resolve(metric, panel)
    values, present = np.nan_to_num(panel.values), panel.present[..., None]
    total, count = values.sum(axis=0), present.sum(axis=0)
    scores, alone = ForecastScores(panel, total / count, chosen), member_losses(panel, chosen)
    together, members = scores.score_of(scores.output), dict(result.members)
    for i, name in enumerate(panel.members):
        others = np.where(
            count > present[i], (total - values[i]) / (count - present[i]).clip(1), scores.output
        )
        members[name] = replace(
            members[name], score=float(alone[i]), loss_without=scores.score_of(others) - together,
            skill=scores.members.get(name),
        )  # fmt: skip
    return replace(result, members=members, metric=chosen, ensemble_score=together)


def _measured(panel: Panel, counts: PairCounts, notes: list[str]) -> Audit:
    """The part of an audit that every panel allows."""
    kappas, dissent = None, [None] * panel.n_members
    if panel.classes:
        kappas = counts.measure(label_kappa)
        likeness = kappas if panel.truth is None else counts.measure(correlation)
        dissent = member_ambiguity(Tallies.of(panel)).tolist()
    else:  # Against a truth of 0, the errors are the predictions.
        truth = np.zeros(panel.n_cases) if panel.truth is None else panel.truth
        likeness = diversity.error_correlation(replace(panel, truth=truth))
    duplicates, answered = diversity.near_duplicates(panel), panel.answers()
    members = {
        name: MemberAudit(float(count / panel.case_weights.sum()), duplicates.get(name), share)
        for name, count, share in zip(panel.members, answered, dissent, strict=True)
    }
    measures = diversity.measures(panel, counts)
    return Audit(panel.n_cases, panel.kind, members, measures, likeness, kappas, notes=tuple(notes))


def _with_scores(result: Audit, panel: Panel, metric: Metric) -> Audit:
    everyone = running_mean(panel, metric).filled_up()
    together, alone = everyone.loss(), member_losses(panel, metric)
    without = everyone.losses(np.arange(panel.n_members), -1) - together
    members = {
        name: replace(member, score=float(metric.sign * alone[i]), loss_without=float(without[i]))
        for i, (name, member) in enumerate(result.members.items())
    }
    if everyone.panel.n_cases < panel.n_cases:
        note = f"The pool's {metric.name} is taken on {everyone.panel.n_cases:,} sampled cases."
        result = replace(result, notes=(*result.notes, note))
    return replace(result, members=members, metric=metric, ensemble_score=metric.sign * together)


def _with_averaging(result: Audit, panel: Panel) -> Audit:
    squared, rho = diversity.ambiguity_decomposition(panel), diversity.pool_mean(result.likeness)
    # What counts is how many answer a case, which in a crowd is far fewer than there are.
    size = sum(member.answered for member in result.members.values())
    theory = {
        "members_per_case": size,
        "mean_error_correlation": rho,
        "effective_members": diversity.effective_members(max(size, 1), rho),
        "tumer_ghosh": diversity.tumer_ghosh(max(size, 1), rho),
    }
    if squared.member_error:
        theory["squared_error_ratio"] = squared.ensemble_error / squared.member_error
        if not (panel.kind.votes or panel.has_gaps or panel.n_members > _MOST_FOR_OPTIMAL_WEIGHTS):
            gram = error_gram(panel)
            least = diversity.weighted_tumer_ghosh(gram, optimal_weights(gram))
            theory["weighted_tumer_ghosh"] = least / np.diag(gram).mean()
    return replace(result, theory=theory, ambiguity=None if panel.kind.votes else squared)


def _with_votes(result: Audit, counts: PairCounts) -> Audit:
    panel, levels = counts.panel, diversity.sharkey_levels(counts.panel)
    vote, bound = diversity.good_and_bad_diversity(panel), diversity.strength_and_correlation(panel)
    voters = max(round(result.theory["members_per_case"]), 1)
    theory = result.theory | {
        "vote_error": vote.vote_error,
        "hansen_salamon": diversity.hansen_salamon(voters, vote.member_error, ties=0.5),
        "strength": bound.strength,
        "margin_correlation": bound.correlation,
        "breiman_bound": bound.bound,
        "oracle_accuracy": float(1 - levels.shares[3]),
    }
    errors, tallies = np.diag(counts.measure(double_fault)), Tallies.of(panel)
    cases = tallies.cases[tallies.right == 1]
    who = _first_right(panel.take(cases)) if len(cases) else cases
    ids = np.arange(panel.n_cases) if panel.ids is None else panel.ids
    members = {
        name: replace(member, error=float(errors[i]), only_right=ids[cases[who == i]])
        for i, (name, member) in enumerate(result.members.items())
    }
    return replace(result, members=members, theory=theory, good_and_bad=vote, levels=levels)


@joined
def _first_right(panel: Panel) -> Array:
    return np.concatenate([(b.labels() == b.y).argmax(axis=0) for _, b in panel.blocks()])


def _with_repeats(result: Audit, given: list[Panel]) -> Audit:
    panels, votes = [usable_cases(each, []) for each in given], result.kind.votes
    if result.kind.has_classes:
        losses = ["zero_one"] if votes else ["cross_entropy", "zero_one"]
    else:
        counts = (panels[0].y == np.rint(np.abs(panels[0].y))).all()
        positive = all(panel.values.min() > 0 for panel in panels)
        losses = ["squared", "poisson"] if counts and positive else ["squared"]
    by_loss = tuple(diversity.bias_variance_diversity(panels, loss) for loss in losses)
    squared = None if votes else diversity.bias_variance_covariance(panels)
    return replace(result, bias_variance_diversity=by_loss, bias_variance_covariance=squared)

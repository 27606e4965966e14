"""The default rule for quantiles, run through time so that each case uses only the truths before it."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from descant.aliases import Array
from descant.docstrings import with_shared_parameters
from descant.fusion import skill
from descant.fusion.fitted import Floats, Fusion, accept
from descant.fusion.quantiles import (
    FEWEST_FOR_BOUNDS,
    QuantileFusion,
    bounds_of,
    fitted_counts,
    range_counts,
)
from descant.panel import Panel
from descant.panel.quantiles import centre, median_of
from descant.panel.series import horizon_names, series_names
from descant.tables.columns import codes_of
from descant.validation.timing import KnownTruths, first_knowing, in_time_order

Scope = Literal["horizon", "series"]
_SCOPES: dict[Scope, Callable[[Panel], pl.Series | None]] = {
    "horizon": horizon_names,
    "series": series_names,
}
#: Weights differ by horizon or series once that has led by so many standard errors, and by this share
#: of the loss. Cases of one time are not independent, hence the high bar. Chosen by judgement.
_CLEAR_ERRORS, _CLEAR_SHARE = 3.0, 0.02
_LEAST_GROWTH, _BLOCK_CELLS = 0.002, 1 << 17


class Rolled(NamedTuple):
    """What the rule answered on each case, and the sums of its steps' terms by the end."""

    output: Array
    #: (cases, members)
    shares: Array
    skill_sums: Array
    candidate_sums: Array
    miss_sums: Array
    #: What the last weights differ by, and each horizon's or series' own relative losses.
    scope: Scope | None
    own_losses: dict[str, Array]


class _Blocks:
    """A panel's forecasts in runs of cases, on which the steps work within the processor's cache."""

    def __init__(self, panel: Panel) -> None:
        size = 1 + _BLOCK_CELLS // panel.values[:, 0].size
        self.runs = [slice(start, start + size) for start in range(0, panel.n_cases, size)]
        self.forecasts = [
            skill.Forecasts.of(panel.values[:, run], panel.levels) for run in self.runs
        ]

    def map(self, step: Callable[..., Array], *per_case: Array) -> Array:
        pairs = zip(self.forecasts, self.runs, strict=True)
        return np.concatenate([step(own, *(x[run] for x in per_case)) for own, run in pairs])


def roll(known: KnownTruths) -> Rolled:
    blocks, present = _Blocks(known.panel), known.panel.present
    losses, skill_sums, scope, own_losses = _relative_losses(known, blocks)
    candidates = blocks.map(lambda own, x: skill.candidates_of(own, x).swapaxes(0, 1), losses)
    terms = blocks.map(
        lambda own, y, x: skill.skill_terms(own, y, x.swapaxes(0, 1)), known.truth, candidates
    )
    sums, (candidate_sums,) = known.sums(terms, skill.SKILL_RECENCY)
    mixture = skill.candidate_shares(sums)
    blended = skill.mixed(candidates.swapaxes(0, 1), mixture)
    blended[~present.any(axis=0)] = np.nan
    output, miss_sums = _recalibrated(known, blended)
    shares = skill.member_shares(losses, mixture, present)
    return Rolled(output, shares, skill_sums, candidate_sums, miss_sums, scope, own_losses)


def known_bounds(known: KnownTruths) -> tuple[Array, Array]:
    """Each case's bounds, from the truths that it knows."""
    panel, counts = known.panel, known.sums(range_counts(known.truth), 0)[0]
    # Before the first truths, the first round's forecasts show whether the quantity is signed.
    first = centre(median_of(panel.values[:, : known.due.min()]), panel.levels)
    counts += (counts[:, :1] < FEWEST_FOR_BOUNDS) * range_counts(first).sum(axis=0) * [1, 1, 1, 0]
    return bounds_of(panel.values, panel.levels, counts)


def _relative_losses(
    known: KnownTruths, blocks: _Blocks
) -> tuple[Array, Array, Scope | None, dict[str, Array]]:
    """Each case's are those of all the cases, or of its horizon or series once that is clearly better."""

    def losses_of(forecasts: skill.Forecasts, truth: Array, relative: Array) -> Array:
        shares = skill.shares_of(relative**skill.MIDDLE_POWER, forecasts.present)
        return forecasts.losses(truth, skill.weighted(forecasts.values, shares))

    terms, blend_losses = (
        blocks.map(skill.skill_terms, known.truth),
        partial(blocks.map, losses_of, known.truth),
    )
    sums, (last,) = known.sums(terms, skill.SKILL_RECENCY)
    chosen = pooled = skill.relative_losses(sums)
    scope, own_losses, best_lead = None, {}, np.zeros(len(terms) + 1)
    for name, names_of in _SCOPES.items():
        names = names_of(known.panel)
        if names is None or not 1 < names.n_unique() <= len(terms) / 2:
            continue
        sums, by_group = known.sums(terms, skill.SKILL_RECENCY, codes_of(names))
        own, usual = skill.relative_losses(sums, pooled), blend_losses(pooled)
        lead = _clear_lead(known, usual - blend_losses(own), usual)
        better, best_lead = lead > best_lead, np.maximum(lead, best_lead)
        chosen = np.where(better[:-1, None], own, chosen)
        if better[-1]:
            latest = skill.relative_losses(by_group, skill.relative_losses(last))
            scope, own_losses = (
                name,
                dict(zip(names.unique(maintain_order=True), latest, strict=True)),
            )
    return chosen, last, scope, own_losses


def _clear_lead(known: KnownTruths, gains: Array, losses: Array) -> Array:
    """The summed gain as each case knows it, and then at the end; 0 while it could be chance."""
    gain, loss = np.concatenate(known.sums(np.column_stack([gains, losses]), skill.SKILL_RECENCY)).T
    variance = np.concatenate(known.sums(gains**2, 2 * skill.SKILL_RECENCY))
    return gain * (gain > np.maximum(_CLEAR_ERRORS * np.sqrt(variance), _CLEAR_SHARE * loss))


def _recalibrated(known: KnownTruths, blended: Array) -> tuple[Array, Array]:
    """The stretch depends on the earlier answers, so this goes from one arrival of truths to the next."""
    levels, arrivals, (low, high) = known.panel.levels, known.arrivals, known_bounds(known)
    due, n_cases = known.due[arrivals], len(blended)
    moments = np.unique(np.r_[0, due.clip(max=n_cases), n_cases])
    # In a long history, the stretch waits until the cases have grown by a small share.
    moments = moments[np.unique(np.log1p(moments) // _LEAST_GROWTH, return_index=True)[1]]
    weights = known.recency(due, skill.STRETCH_RECENCY) * known.panel.case_weights[arrivals]
    latest = known.recency(np.r_[moments[moments < n_cases], np.inf], skill.STRETCH_RECENCY)
    starts = np.r_[moments[moments < n_cases], n_cases]
    counts = np.r_[np.searchsorted(due, starts[:-1], side="right"), len(due)]
    output, sums = np.empty(blended.shape), np.zeros(len(levels) + 1)
    for k in range(len(starts) - 1):
        cases, new = slice(starts[k], starts[k + 1]), slice(counts[k], counts[k + 1])
        factors = skill.stretch_of(sums / latest[k], levels)
        output[cases] = skill.stretched(blended[cases], levels, factors).clip(
            low[cases], high[cases]
        )
        sums += weights[new] @ skill.miss_terms(
            output[arrivals[new]], levels, known.truth[arrivals[new]]
        )
    return output, sums / latest[-1]


class SkillWeighted(QuantileFusion):
    """The rule of `skill`, as it stood after the last truth."""

    form: ClassVar[str] = "skill_weighted"
    #: Each member's relative loss, each candidate's share, and each level's stretch.
    losses: Floats
    mixture: Floats
    stretch: Floats
    scope: Scope | None = None
    #: For each horizon or series, what replaces `losses`.
    own_losses: dict[str, Floats] = Field(default_factory=dict)

    def apply(self, panel: Panel) -> Array:
        # A horizon may be told only from all the cases of an origin, so the panel is not cut up.
        panel = panel.select(self.members)
        losses = np.broadcast_to(self.losses, (panel.n_cases, panel.n_members))
        if self.scope and (names := _SCOPES[self.scope](panel)) is not None:
            table = [
                self.own_losses.get(name, self.losses) for name in names.unique(maintain_order=True)
            ]
            losses = np.array(table)[codes_of(names)]
        blended = _Blocks(panel).map(
            lambda own, x: skill.mixed(skill.candidates_of(own, x), self.mixture), losses
        )
        output = self._bounded(skill.stretched(blended, panel.levels, self.stretch), panel)
        return np.where(panel.present.sum(axis=0)[:, None], output, self.prior)

    def notes(self, panel: Panel) -> list[str]:
        return [f"The weights differ by {self.scope}, since that did clearly better."] * bool(
            self.scope
        )


@with_shared_parameters()
def skill_weighted(panel: Panel) -> Fusion:
    """Quantiles averaged by each member's recent skill, and then widened or narrowed to fit.

    Each quantile is first clipped to the neighbourhood of the members' median. A member's weight falls
    steeply with its WIS over the median's, on the cases that it answered. The weights differ by
    horizon or by series where that did clearly better on the forecasts so far. The method is Descant's
    own, after the relative-skill ensembles of Ray et al. (2023).

    Parameters
    ----------
    {panel}

    Returns
    -------
    Fusion
        The weights and the stretch, as they stand after the last truth.

    Examples
    --------
    >>> truth = np.random.default_rng(0).normal(size=400)
    >>> good, bad = np.tile([-1.3, 0, 1.3], (400, 1)), np.tile([0.7, 2, 3.3], (400, 1))
    >>> panel = Panel.from_arrays([good, bad], truth, quantiles=[0.1, 0.5, 0.9])
    >>> skill_weighted(panel).weights.round(1).tolist()
    [1.0, 0.0]
    """
    accept("skill_weighted", panel)
    panel, prior = in_time_order(panel)[0], panel.output_shape.constant(panel.y, panel.weights)
    rolled = roll(KnownTruths(panel, first_knowing(panel), forgets=panel.times is not None))
    losses, mixture = (
        skill.relative_losses(rolled.skill_sums),
        skill.candidate_shares(rolled.candidate_sums),
    )
    return SkillWeighted(
        members=panel.members,
        weights=skill.member_shares(losses, mixture, np.ones((panel.n_members, 1)))[0],
        prior=prior,
        counts=fitted_counts(panel),
        losses=losses,
        mixture=mixture,
        stretch=skill.stretch_of(rolled.miss_sums, panel.levels),
        scope=rolled.scope,
        own_losses=rolled.own_losses,
    )

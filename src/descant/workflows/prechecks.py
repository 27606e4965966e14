"""Cases and members that are set aside, or warned of, before any fitting."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError, argument, listing
from descant.metrics import METRICS
from descant.panel import Panel
from descant.panel.map_reduce import summed
from descant.panel.outputs import SecondClass
from descant.panel.series import series_of

#: Chosen by judgement: enough to know a member's ROC area to about 0.01.
_CASES_PER_CLASS = 5_000
#: About so many values are gathered at a time. Chosen by judgement.
_COPIED_CELLS = 1 << 22


def usable_cases(panel: Panel, notes: list[str]) -> Panel:
    """The cases that have the truth, if there is one, and some weight."""
    labelled = panel.labelled()
    if not labelled.case_weights.any():
        raise DescantError("no case has the truth")
    if missing := panel.n_cases - labelled.n_cases:
        notes.append(f"Cases with no truth are left out: {missing:,}.")
    return labelled if labelled.case_weights.all() else labelled.take(labelled.case_weights > 0)


def held_out_by_series(panel: Panel, notes: list[str]) -> Panel:
    """Forecasts from a single origin have no later one to be tested on, so other series stand in."""
    if panel.origins is None or np.ptp(panel.origins):
        return panel
    series = series_of(panel)
    if series is None or not series.any():
        return panel
    notes.append("The forecasts have one origin, so the estimate holds out whole series.")
    return replace(panel, times=None, origins=None, groups=series)


def redundant(panel: Panel) -> dict[str, str]:
    """The members that repeat an earlier one exactly, or never answer, each with the reason."""
    reasons, seen = {}, dict[int, str]()
    for name, digest, answers in zip(panel.members, *_digests(panel), strict=True):
        if not answers:
            reasons[name] = "never answers"
        elif seen.setdefault(digest, name) != name:
            reasons[name] = f"duplicate of {seen[digest]}"
    if len(reasons) == panel.n_members:
        raise DescantError("no member answered any case that has the truth")
    return reasons


@summed
def _digests(panel: Panel) -> tuple[Array, Array]:
    """For each member, a hash that only its exact copies share, and whether it ever answers."""
    digests = np.empty(panel.n_members, object)
    for member, parts in enumerate(_answers_by_member(panel)):
        digest = hashlib.sha256(panel.y[:1000].tobytes())  # This tells the partitions apart.
        for part in parts:
            digest.update(part.data)
        digests[member] = int.from_bytes(digest.digest())
    return digests, panel.answers() > 0


def _answers_by_member(panel: Panel) -> Iterator[tuple[Array, ...]]:
    if not panel.is_sparse:
        cells = panel.n_members * panel.n_cases * math.prod(panel.kind.tail(panel.output_shape))
        runs = np.array_split(
            np.arange(panel.n_members), min(1 + cells // _COPIED_CELLS, panel.n_members)
        )
        return ((values,) for run in runs for values in panel.select(run).values)
    member, case, value = panel.triples()
    order, ends = (
        np.argsort(member.astype(np.int16), kind="stable"),
        np.bincount(member, None, panel.n_members).cumsum(),
    )
    return ((case[rows], value[rows]) for rows in np.split(order, ends[:-1]))


def inverted(panel: Panel, notes: list[str]) -> dict[str, str]:
    """The members that rank two classes clearly the wrong way round, each with the reason."""
    if panel.kind.votes or panel.is_sparse or not isinstance(panel.output_shape, SecondClass):
        return {}
    rows = [np.flatnonzero(panel.y == k) for k in (0, 1)]
    sample = panel.take(np.concatenate([r[:: len(r) // _CASES_PER_CLASS + 1] for r in rows]))
    sample, reasons, forward = sample.fetched(), {}, False
    for name, scores, present in zip(panel.members, sample.values, sample.present, strict=True):
        if rarer := np.bincount(sample.y[present], minlength=2).min():
            area = METRICS["roc_auc"].score(sample.y[present], scores[present])
            # Under chance the area's variance is at most about 1 / (6 · the rarer class's cases).
            margin = max(0.1, 4 * np.sqrt(1 / (6 * rarer)))
            forward |= area > 0.5 + margin
            if area < 0.5 - margin:
                reasons[name] = f"inverted (ROC area {area:.2f})"
    if len(reasons) > panel.n_members / 4 and not forward:
        first, second = panel.classes
        raise DescantError(
            f"every member with any skill ranks the classes backwards, if its scores are for {second!r}. "
            f"If they are for {first!r}, say so with {argument('positive', first)}"
        )
    if reasons:
        notes.append(
            f"Ranking the classes backwards, perhaps by scoring the other one: {listing(reasons)}."
        )
    return reasons

"""Leaving out the learners whose size or latency is not worth what they add."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from descant.errors import DescantError, argument, listing
from descant.panel import Panel
from descant.workflows.fitted_model import Model
from descant.workflows.recipe import Recipe

# All these were chosen by judgement.
#: A learner must lower the loss by this share for each factor of e by which it enlarges the model, or
#: slows it. One that adds less than a slight growth is not tried.
_PRICE, _SLIGHT_GROWTH = 0.004, 0.18
#: Added to every size and every time for a row, so that kilobytes and microseconds do not count.
_FREE = 5_000_000, 5e-6
#: The choice is made on about so many numbers for each member, which bounds its time.
_SAMPLE_CELLS = 100_000
#: Members are timed as trained on one fold. On all the rows they are somewhat slower.
_LATENCY_MARGIN = 1.25
_TIMINGS = 7


def latency(call: Callable[[], object], clock: Callable[[], float]) -> float:
    """The median seconds of a few warm calls."""
    call()
    moments = [clock()]
    for _ in range(_TIMINGS):
        call()
        moments.append(clock())
    return float(np.median(np.diff(moments)))


@dataclass(frozen=True)
class Learners:
    """Out-of-fold predictions, and which members each learner gave."""

    panel: Panel
    members: Mapping[str, Sequence[str]]

    def only(self, names: Sequence[str]) -> "Learners":
        members = {name: own for name, own in self.members.items() if name in names}
        return Learners(self.panel.select([m for own in members.values() for m in own]), members)

    def worth_their_burden(
        self, burdens: Mapping[str, tuple[float, float]], notes: list[str]
    ) -> "Learners":
        """Try to do without each learner, the heaviest first. A burden is bytes, and seconds for a row."""
        pool, dropped = list(self.members), []
        sizes = {name: np.divide(burdens[name], _FREE) for name in pool}
        if np.sum(list(sizes.values())) < 1:
            return self
        loss, shares = self._blend(pool)
        for name in sorted(pool, key=lambda name: -np.log1p(sizes[name]).sum()):
            rest = [other for other in pool if other != name]
            without = 1 + sum(sizes[other] for other in rest if shares[other])
            if not rest or (growth := np.log1p(sizes[name] / without).sum()) < _SLIGHT_GROWTH:
                continue
            trial = self._blend(rest) if shares[name] else (loss, shares)
            if trial[0] <= loss * (1 + _PRICE * growth):
                pool, (loss, shares) = rest, trial
                dropped.append(name)
        if dropped:
            notes.append(
                f"Left out {listing(dropped, 12)}: too large or slow for the little they add."
            )
        return self.only(pool)

    def within(self, limit: float, overhead: float, costs: Mapping[str, float]) -> "Learners":
        """Learners whose latencies fit into the limit together. Those that give least for theirs go."""
        costs = {name: _LATENCY_MARGIN * cost for name, cost in costs.items()}
        room, pool = limit - overhead, [n for n in self.members if costs[n] <= limit - overhead]
        if not pool:
            raise DescantError(
                f"{argument('max_latency')} is {limit:g} seconds, but the quickest model takes "
                f"{overhead + min(costs.values()):.2g} for one row here. Raise it"
            )
        while True:
            shares = self._blend(pool)[1]
            used = [name for name in pool if shares[name]] or pool[:1]
            if sum(costs[name] for name in used) <= room:
                break
            pool.remove(min(used, key=lambda name: shares[name] / max(costs[name], 1e-12)))
        for name in sorted(set(pool) - set(used), key=costs.__getitem__):
            used += [name] if sum(costs[n] for n in (*used, name)) <= room else []
        return self.only(used)

    def _blend(self, names: Sequence[str]) -> tuple[float, dict[str, float]]:
        """The loss of the default blend of some learners, and the share of its weight that each has."""
        sample = self.panel.sample(max(1000, _SAMPLE_CELLS // self.panel.output_shape.width))
        panel = replace(self, panel=sample).only(names).panel
        recipe = Recipe.of(panel, max_members="all")
        fusion = recipe.fuse_members(panel)
        share = dict(zip(fusion.members, np.abs(fusion.shares(panel)).tolist(), strict=True))
        shares = {
            name: sum(share.get(member, 0.0) for member in self.members[name]) for name in names
        }
        return recipe.metric.loss_on(panel, fusion.apply(panel)), shares


def within_latency(
    pool: Learners, model: Model, row: object, limit: float, clock: Callable[[], float]
) -> Learners:
    """Time a model that has all the members on one row, and keep the learners that fit the limit."""
    calls, panel = next(model.member_calls(row)), model.panel(row)
    reading = latency(lambda: next(model.member_calls(row)), clock)
    blending = latency(lambda: model.blend.fusion.apply(panel), clock)
    costs = {n: sum(latency(calls[m][0], clock) for m in own) for n, own in pool.members.items()}
    # Making the panel takes about as long as blending it.
    return pool.within(limit, reading + 2 * blending, costs)

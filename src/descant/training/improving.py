"""Which further learner to try with the time that is left."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from descant.aliases import Array
from descant.fusion.convex import weighted_mean
from descant.fusion.pooling import log_linear
from descant.pools.data import Data
from descant.pools.strong.variants import variants
from descant.training.jobs import Trained
from descant.training.learners import Learner

# These were chosen by judgement.
#: A learner with less of the blend's weight is not in use.
_LEAST_SHARE = 0.02
#: A family counts as having this much more weight, so that one which starts badly gets a chance.
_BENEFIT_OF_DOUBT = 0.04
#: A change that did not help a family is so many times less promising there afterwards.
_AFTER_FAILURE = 3
#: The blend is fitted on about so many numbers for each member.
_MOST_CELLS = 60_000


@dataclass(frozen=True)
class Proposal:
    learner: Learner
    #: The seconds that one fold is expected to take.
    cost: float
    promise: float


class Improver:
    """Follows which learners the blend relies on, and proposes variants of the best in each family.

    A family is a first learner and its variants, whose names add their changes: boosting+deeper+slower.
    `held` are the rows of the trial folds.
    """

    def __init__(self, held: Data, n_rows: int) -> None:
        self._rows = np.arange(
            0, len(held), 1 + len(held) * max(held.n_classes - 1, 1) // _MOST_CELLS
        )
        self._held, self._n_rows = held.take(self._rows), n_rows
        self._outputs: dict[str, dict[str, Array]] = {}
        self._losses: dict[str, dict[str, float]] = {}
        #: For each learner in use, its share of the blend.
        self.shares: dict[str, float] = {}

    @property
    def unused(self) -> set[str]:
        return self._losses.keys() - self.shares.keys()

    def update(self, trials: Mapping[str, list[Trained]]) -> None:
        """Take in the learners whose trial folds have finished. The new ones compete with those in use."""
        if not (new := [name for name in trials if name not in self._outputs]):
            return
        for name in new:
            self._outputs[name] = {
                member: np.concatenate([fold.outputs[member] for fold in trials[name]])[self._rows]
                for member in trials[name][0].outputs
            }
            self._losses[name] = {
                m: self._held.squared_error(x) for m, x in self._outputs[name].items()
            }
        names = [*self.shares, *new]
        panel = self._held.panel({m: x for name in names for m, x in self._outputs[name].items()})
        fusion = (log_linear if panel.classes else weighted_mean)(panel)
        weights = dict(zip(fusion.members, fusion.weights.tolist(), strict=True))
        shares = {name: sum(weights.get(m, 0) for m in self._outputs[name]) for name in names}
        ranked = sorted(shares.items(), key=lambda item: -item[1])
        self.shares = {name: share for name, share in ranked if share >= _LEAST_SHARE}

    def proposals(
        self, learners: Mapping[str, Learner], costs: Mapping[str, float]
    ) -> list[Proposal]:
        """The most promise for the time first. `costs` has the seconds of a fold, by learner."""
        families = dict.fromkeys(name.partition("+")[0] for name in self._losses)
        found = (one for root in families for one in self._of_family(root, learners, costs))
        return sorted(found, key=lambda one: one.cost**0.5 / one.promise)

    def _of_family(
        self, root: str, learners: Mapping[str, Learner], costs: Mapping[str, float]
    ) -> Iterator[Proposal]:
        loss = {
            n: min(own.values()) for n, own in self._losses.items() if n.partition("+")[0] == root
        }
        best = min(loss, key=lambda name: (-self.shares.get(name, 0), loss[name]))
        steps = (name.rpartition("+") for name in loss if name != root)
        failures = Counter(
            change for parent, _, change in steps if loss[f"{parent}+{change}"] >= loss[parent]
        )
        share = _BENEFIT_OF_DOUBT + sum(self.shares.get(name, 0) for name in loss)
        # Of boosting's two members, the shorter is the better if it boosted for too long.
        overfits = min(self._losses[best], key=self._losses[best].__getitem__).endswith("/early")
        for change, (estimator, factor) in variants(
            learners[best].estimator, self._n_rows, overfits
        ).items():
            if (name := f"{best}+{change}") not in learners:
                learner = replace(learners[best], name=name, estimator=estimator)
                yield Proposal(
                    learner, factor * costs[best], share / _AFTER_FAILURE ** failures[change]
                )

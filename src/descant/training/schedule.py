"""Which job to run next, so that a time limit is spent on the learners that are worth it."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

from descant.errors import DescantError
from descant.parallel.executors import Executor, crash_of
from descant.progress import Progress
from descant.training.improving import Improver
from descant.training.jobs import (
    ALL_ROWS,
    Trained,
    TrainingContext,
    load_checkpoint,
    save_checkpoint,
    train,
)
from descant.training.learners import Learner

Job = tuple[str, int]
UNUSED = "no help on the first folds"

# The numbers in this file were chosen by judgement.
#: So many held-out rows are enough to blend on, if more folds would leave no time for some learners.
_ENOUGH_ROWS = 5000
#: So many are enough to see which learners the blend needs.
_TRIAL_ROWS = 2000
#: What training on all the rows costs, in units of one fold.
_REFIT_COST = 1.4


@dataclass
class Schedule:
    """Every learner gets one fold first, which shows its cost and its loss.

    Without a deadline, all then get the other folds. With one, the cheap and then the best get
    theirs while these fit. In the default pool, variants of the learners that the blend uses are first
    tried on a few folds, for as long as there is time to finish those in use.
    """

    executor: Executor
    context: TrainingContext
    learners: dict[str, Learner]
    deadline: float
    progress: Progress | None = None
    #: Whether the first learner is sure to be quick, so that it is awaited even past the deadline.
    awaits_first: bool = False
    clock: Callable[[], float] = time.monotonic
    done: dict[Job, Trained] = field(default_factory=dict)
    #: Learners that were given up, and why.
    skipped: dict[str, str] = field(default_factory=dict)
    n_resumed: int = 0

    def __post_init__(self) -> None:
        self._running: dict[Future[Trained], tuple[Job, float]] = {}
        self._unsaved: list[Job] = []
        self._losses: dict[str, float] = {}
        self._n_folds = len(self.context.splits.pairs)
        self._checkpoints: dict[Job, Path] = {}
        self._held = [self.context.table.data.take(held) for _, held in self.context.splits.pairs]
        #: The expected cost of a fold, for each learner that was added.
        self._added: dict[str, float] = {}
        self._budget, self._needed = self._left(), self._n_folds
        self._improver: Improver | None = None
        if np.isfinite(self.deadline):
            held = np.cumsum([len(held) for held in self._held])
            self._needed = min(self._n_folds, 1 + int(np.searchsorted(held, _ENOUGH_ROWS)))
            if all(learner.default for learner in self.learners.values()):
                self._n_trials = min(self._needed, 1 + int(np.searchsorted(held, _TRIAL_ROWS)))
                pairs = self.context.splits.pairs[: self._n_trials]
                rows = self.context.table.data.take(np.concatenate([own for _, own in pairs]))
                self._improver = Improver(rows, len(pairs[0][0]))

    def resume(self, stems: dict[str, Path], trust: list[str]) -> None:
        """Load the jobs that an earlier run finished, and from now on save each one that finishes."""
        for name, fold in product(self.learners, range(ALL_ROWS, self._n_folds)):
            path = self._checkpoints[name, fold] = Path(f"{stems[name]}-{fold}.skops")
            with suppress(OSError, DescantError):  # It is trained again.
                self._record((name, fold), load_checkpoint(path, trust))
                self.n_resumed += 1

    def cross_validate(self) -> tuple[list[str], int]:
        """The learners to blend, and how many of the folds they all have."""
        self._run(self._next_fold, "Training", self._n_folds * len(self.learners))
        counts = {
            name: self._folds_done(name) for name in self.learners if name not in self.skipped
        }
        enough = max(1, min(self._needed, max(counts.values(), default=0)))
        ready = [name for name, count in counts.items() if count >= enough]
        unused = self._improver.unused if self._improver else ()
        self.skipped |= {
            n: UNUSED if n in unused else "out of time" for n in counts if n not in ready
        }
        self.skipped = {name: why for name, why in self.skipped.items() if name not in self._added}
        return ready, min((counts[name] for name in ready), default=0)

    def refit(self, names: Iterable[str]) -> None:
        """Train on all the rows, as far as there is time."""
        wanted = [name for name in names if not self.done[name, 0].cut_short]

        def next_refit() -> Job | None:
            able = (n for n in wanted if _REFIT_COST * self._cost(n) < self._left())
            return next((job for n in able if self._is_open(job := (n, ALL_ROWS))), None)

        self._run(next_refit, "Refitting", len(self.done) + len(wanted))

    def _left(self) -> float:
        return self.deadline - self.clock()

    def _cost(self, name: str) -> float:
        return float(np.median([t.seconds for (n, _), t in self.done.items() if n == name]))

    def _folds_done(self, name: str) -> int:
        return next((k for k in range(self._n_folds) if (name, k) not in self.done), self._n_folds)

    def _is_open(self, job: Job) -> bool:
        running = (other for other, _ in self._running.values())
        return job[0] not in self.skipped and job not in self.done and job not in running

    def _next_fold(self) -> Job | None:
        tried = [name for name in self._losses if name not in self.skipped]
        fresh = [name for name in self.learners if self._is_open((name, 0))]
        reserved = self._budget * (0.5 if self._needed > 1 else 0.2)
        if fresh and (not tried or self._left() >= reserved):
            return fresh[0], 0
        if not tried:
            return None
        cost, shares = {name: self._cost(name) for name in tried}, self._shares(tried)
        begun = [name for name in tried if not self._is_open((name, 1)) or self._needed == 1]
        refits = [_REFIT_COST * cost[name] for name in (shares or begun) if name in cost]
        left = self._left() - min(self._span(refits), 0.25 * self._budget)

        def open_jobs(names: Iterable[str], folds: int) -> list[Job]:
            return [(n, k) for n in names for k in range(folds) if self._is_open((n, k))]

        def fits(jobs: list[Job]) -> bool:
            return bool(jobs) and self._span([cost[name] for name, _ in jobs]) <= left

        tried.sort(key=lambda n: (-shares.get(n, 0), cost[n] > self._budget / 200, self._losses[n]))
        if not begun:  # Fewer folds are better than doing without the best learner.
            best = min(tried, key=self._losses.__getitem__)
            while self._needed > 1 and not fits([(best, 0)] * (2 * self._needed - 2)):
                self._needed -= 1
        if self._improver:
            owed = open_jobs(shares, self._needed)
            for name in tried:
                jobs = open_jobs([name], min(self._n_trials, self._needed))
                if jobs and fits(list(dict.fromkeys(jobs + owed))):
                    return jobs[0]
            if added := self._add_learner(
                self._improver, cost, [cost[name] for name, _ in owed], refits
            ):
                return added, 0
        for name in tried:
            if fits(jobs := open_jobs([name], self._needed)):
                return jobs[0]
        if any(fold < self._needed for (_, fold), _ in self._running.values()):
            return None  # Its result may lead to another learner, which is worth more than a fold.
        # Further folds count only if every learner that has the needed ones gets them too.
        ready = [name for name in tried if not self._is_open((name, self._needed - 1))]
        for fold in range(self._needed, self._n_folds):
            if jobs := [(name, fold) for name in ready if self._is_open((name, fold))]:
                return jobs[0] if fits(jobs) else None
        return None

    def _span(self, costs: list[float]) -> float:
        """About how long some jobs take on all the workers."""
        return 1.1 * max([*costs, sum(costs) / self.executor.size])

    def _shares(self, tried: list[str]) -> dict[str, float]:
        """The learners that the blend uses on the trial folds, the heaviest first."""
        if self._improver is None:
            return {}
        whole = (name for name in tried if self._folds_done(name) >= self._n_trials)
        self._improver.update({n: [self.done[n, k] for k in range(self._n_trials)] for n in whole})
        return {name: share for name, share in self._improver.shares.items() if name in tried}

    def _add_learner(
        self, improver: Improver, cost: dict[str, float], owed: list[float], refits: list[float]
    ) -> str | None:
        """Add the most promising learner that could still be finished, beside those in use.

        Another worker's trial may win too, so there must be time for its folds as well.
        """
        if any(fold >= self._needed for _, fold in self.done):
            return None  # Further folds have begun, and a new learner would lack them.
        trials = [self._added[n] for (n, _), _ in self._running.values() if n in self._added]
        known = {name: cost.get(name, np.inf) for name in self.learners}
        for one in improver.proposals(self.learners, known):
            folds = self._span([*owed, *trials, *trials, *[one.cost] * (self._needed - 1)])
            if one.cost + folds + self._span([*refits, _REFIT_COST * one.cost]) <= self._left():
                self.learners[one.learner.name], self._added[one.learner.name] = (
                    one.learner,
                    one.cost,
                )
                return one.learner.name
        return None

    def _run(self, next_job: Callable[[], Job | None], doing: str, total: int) -> None:
        try:
            self._dispatch(next_job, doing, total)
        finally:
            self._save_finished()

    def _save_finished(self) -> None:
        while self._unsaved:
            if path := self._checkpoints.get(self._unsaved[-1]):
                save_checkpoint(self.done[self._unsaved[-1]], path)
            self._unsaved.pop()

    def _dispatch(self, next_job: Callable[[], Job | None], doing: str, total: int) -> None:
        while self._left() > 0 or (self.awaits_first and not self._losses):
            while len(self._running) < self.executor.size and (job := next_job()):
                if self.progress:
                    self.progress(
                        f"{doing} {job[0]}", len(self.done), max(total, len(self.done) + 1)
                    )
                seconds = max(0.25 * self._budget, 0.3) if np.isfinite(self._budget) else None
                future = self.executor.submit(train, self.learners[job[0]], job[1], seconds)
                self._running[future] = job, self.clock()
            self._save_finished()  # Only now, when the workers have their next jobs.
            if not self._running:
                return
            patience = min(max(self._left(), 0.02), 0.25)
            for future in wait(self._running, patience, FIRST_COMPLETED).done:
                self._collect(future)
            self._stop_slow_learners()
        for future in self._running:
            self.executor.stop(future)
        self._running.clear()

    def _collect(self, future: Future[Trained]) -> None:
        job = self._running.pop(future)[0]
        trained = Trained(error=failure) if (failure := crash_of(future)) else future.result()
        if trained.error is None:
            if not self._losses:  # Until now, the workers were starting up.
                self._budget = min(self._budget, self._left() + trained.seconds)
            self._record(job, trained)
            self._unsaved.append(job)
        else:
            self.skipped[job[0]] = trained.error

    def _stop_slow_learners(self) -> None:
        """A first fold that takes this long leaves no time for the others."""
        patience = self._budget * max(0.4, self.executor.size / self._needed)
        for future, ((name, fold), start) in list(self._running.items()):
            waiting = any(self._is_open((n, 0)) for n in self.learners) and not self.awaits_first
            others = self._losses or waiting
            if self.executor.is_starting(future):  # That time is not the learner's.
                self._running[future] = (name, fold), self.clock()
            elif fold == 0 and others and self.clock() - start > patience:
                self.executor.stop(future)
                del self._running[future]
                self.skipped[name] = "out of time"

    def _record(self, job: Job, trained: Trained) -> None:
        self.done[job] = trained
        if job[1] == 0:
            self._losses[job[0]] = min(map(self._held[0].squared_error, trained.outputs.values()))

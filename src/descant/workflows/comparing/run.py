"""Running every trial, and ranking the methods."""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl

from descant.crews import Crew, hire
from descant.errors import DescantError, listing, require_count, require_range
from descant.files.output import write_files
from descant.metrics import METRICS, MetricLike
from descant.panel.roles import Options
from descant.validation.ranks import Ranking, rank
from descant.workflows import Progress
from descant.workflows.comparing import WORKER_MODULES
from descant.workflows.comparing.sources import fingerprint, read_sources, splits_of
from descant.workflows.comparing.trials import Outcome, Plan, Steps, trial

Job = tuple[str, str, int, int]
_COLUMNS = ("source", "method", "repeat", "fold", "metric", "score", "seconds")


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every trial's scores, and in `ranking` the mean ranks, wins and tests."""

    #: A row for each source, method, repeat, fold and metric, with its score and seconds.
    results: pl.DataFrame
    #: The metric that ranks the methods on each source, and whether more of it is better.
    metrics: dict[str, tuple[str, bool]]
    notes: tuple[str, ...] = ()

    def on(
        self, metric: str, greater_is_better: bool | None = None, methods: Sequence[str] = ()
    ) -> "Comparison":
        """The same results, ranked by another metric that they hold, or for some of the methods."""
        results = self.results.filter(pl.col("method").is_in(methods)) if methods else self.results
        sources = results.filter(metric=metric)["source"].unique(maintain_order=True)
        if not len(sources):
            raise DescantError(
                f"there are no results for {metric!r}, only for {listing(results['metric'].unique())}"
            )
        more = _greater_is_better(metric) if greater_is_better is None else greater_is_better
        return replace(self, results=results, metrics=dict.fromkeys(sources, (metric, more)))

    @cached_property
    def _scores(self) -> dict[str, dict[str, Any]]:
        """Source -> method -> a score for each split, where it has them all."""
        scores = {}
        for source, (metric, _) in self.metrics.items():
            own = self.results.filter(source=source, metric=metric).sort(
                "repeat", "fold", maintain_order=True
            )
            found = {
                name: rows["score"].to_numpy()
                for (name,), rows in own.group_by("method", maintain_order=True)
            }
            most = max(map(len, found.values()), default=0)
            # A split on which the metric is undefined, as for want of positives, is so for all.
            whole = {str(name): values for name, values in found.items() if len(values) == most}
            defined = np.isfinite(list(whole.values())).any(axis=0)
            scores[source] = {
                n: v[defined]
                for n, v in whole.items()
                if defined.any() and np.isfinite(v[defined]).all()
            }
        return scores

    @cached_property
    def means(self) -> dict[str, dict[str, float]]:
        """Source -> method -> its mean score."""
        return {s: {m: float(v.mean()) for m, v in own.items()} for s, own in self._scores.items()}

    @cached_property
    def ranked_sources(self) -> list[str]:
        """Those on which every method ran that ran anywhere."""
        every = set().union(*self._scores.values())
        return [source for source, own in self._scores.items() if set(own) == every]

    @cached_property
    def ranking(self) -> Ranking:
        sources = self.ranked_sources
        names = list(self._scores[sources[0]]) if sources else []
        if len(names) < 2:
            raise DescantError(
                f"no source has results for two methods, and for all. {' '.join(self.notes)}"
            )
        losses = [
            np.array([self._scores[s][name] for name in names]) * (-1 if self.metrics[s][1] else 1)
            for s in sources
        ]
        bounded = all(
            m in METRICS and METRICS[m].greater_is_better
            for m, _ in map(self.metrics.__getitem__, sources)
        )
        folds = self.results.filter(source=sources[0])["fold"].n_unique()
        return rank(names, losses, not bounded, 1 / max(folds, 2))


def _greater_is_better(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].greater_is_better


def compare(
    methods: Sequence[Any] | Mapping[str, Any],
    sources: Any,
    target: str | None = None,
    *,
    metric: MetricLike = None,
    folds: int = 5,
    repeats: int = 2,
    seed: int = 0,
    max_rows: int | None = None,
    regression: Sequence[str] = (),
    n_jobs: int | None = None,
    checkpoint: Any = None,
    progress: Progress | None = None,
    **roles: Any,
) -> Comparison:
    """Cross-validate every method on every source, on the same splits.

    Args:
        methods: A list, or a mapping from name to method. A method is a scikit-learn estimator; or
            text such as "tree", "bagging:estimator=mlp", "greedy", "blend", "best_single" or
            "hybrid+brd+majority"; or a function of (train, test, seed) that gives {metric: score}
            or, for several variants at once, {variant: {metric: score}}.
        sources: Panels, (X, y) pairs, frames or files, as a list or by name. Frames and files are
            panels if every method is a pruner or combiner, and otherwise tables of features.
        metric: By default accuracy or rmse on tables, and as for `blend` on panels.
        max_rows: Larger sources are sampled down to this.
        regression: The sources whose whole-number truth is a quantity.
        checkpoint: A folder that keeps each finished trial, so that a rerun resumes.
        roles: `id`, `group`, `time`, `weight`, `ignore` and `task`, as for `read_panel`.

    >>> from descant import Panel
    >>> truth = np.linspace(0, 9, 100)
    >>> panel = Panel.from_arrays([truth + 0.5, truth - 0.5], truth)
    >>> compare(["best_single", "mean"], panel).ranking.methods
    ('mean', 'best_single')
    """
    require_range("folds", folds, 2, 100)
    require_range("max_rows", max_rows, 2 * folds)
    named = _named(methods)
    as_panels = all(isinstance(m, Steps) and m.learner is None for m in named.values())
    with closing(hire(n_jobs, WORKER_MODULES, stoppable=False)) as crew:
        read = read_sources(sources, Options(target, **roles), as_panels, regression, max_rows)
        plan, notes = Plan(read, named, metric, folds, seed), list[str]()
        jobs = list(_jobs(plan, require_count("repeats", repeats, 1000), notes))
        outcomes = _run(crew, plan, jobs, checkpoint and Path(checkpoint), progress, notes)
    rows = [
        (source, name, repeat, fold, scored, score, outcome.seconds / len(outcome.scores))
        for (source, _, repeat, fold), outcome in outcomes.items()
        for name, own in outcome.scores.items()
        for scored, score in own.items()
    ]
    failures: dict[tuple[str, str], dict[str, None]] = {}
    for (source, method, *_), outcome in outcomes.items():
        if outcome.error:
            failures.setdefault((method, outcome.error), {})[source] = None
    notes += [
        f"{name!r} failed on {listing(where)}: {why}." for (name, why), where in failures.items()
    ]
    if not rows:
        raise DescantError(f"every method failed. {' '.join(notes[-3:])}")
    results = pl.DataFrame(rows, _COLUMNS, schema_overrides={"score": pl.Float64}, orient="row")
    ranked: dict[str, tuple[str, bool]] = {}
    for (source, *_), outcome in outcomes.items():
        for own in outcome.scores.values():
            name, more = next(iter(own)), outcome.greater_is_better
            ranked.setdefault(source, (name, _greater_is_better(name) if more is None else more))
    return Comparison(results, ranked, tuple(notes))


def _named(methods: Any) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        listed = [methods] if isinstance(methods, str) else list(methods)
        methods = {m if isinstance(m, str) else getattr(m, "__name__", repr(m)): m for m in listed}
    named = {str(name): Steps.parse(m) if isinstance(m, str) else m for name, m in methods.items()}
    plain = [name for name, m in named.items() if isinstance(m, Steps) or hasattr(m, "fit")]
    if odd := [name for name, m in named.items() if name not in plain and not callable(m)]:
        raise DescantError(f"method {listing(odd)} is no name, estimator or function")
    if len(plain) == len(named) < 2:
        raise DescantError("give at least two methods to compare")
    return named


def _jobs(plan: Plan, repeats: int, notes: list[str]) -> Iterator[Job]:
    for name, source in plan.sources.items():
        seen: set[bytes] = set()
        for repeat in range(repeats):
            splits = splits_of(source, plan.folds, plan.seed + repeat)
            if (key := np.concatenate([held for _, held in splits]).tobytes()) in seen:
                notes.append(f"The folds of {name!r} are fixed, so it is not repeated.")
                break
            seen.add(key)
            yield from ((name, m, repeat, k) for k in range(len(splits)) for m in plan.methods)


def _run(
    crew: Crew,
    plan: Plan,
    jobs: list[Job],
    folder: Path | None,
    progress: Progress | None,
    notes: list[str],
) -> dict[Job, Outcome]:
    paths = {} if folder is None else _checkpoints(plan, jobs, folder / "trials")
    done = {job: outcome for job, path in paths.items() if (outcome := _restored(path))}
    if done:
        notes.append(f"Resumed: {len(done):,} of {len(jobs):,} trials were not repeated.")
    waiting, running = (job for job in jobs if job not in done), dict[Future[Outcome], Job]()
    crew.share(plan)
    while len(done) < len(jobs):
        running |= {
            crew.submit(trial, *job): job for job in islice(waiting, crew.size - len(running))
        }
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            job, error = running.pop(future), future.exception()
            done[job] = (
                Outcome({}, error=f"its process died ({type(error).__name__})")
                if error
                else future.result()
            )
            if paths and not done[job].error:
                write_files({paths[job]: json.dumps(asdict(done[job])).encode()})
            if progress:
                progress("Comparing", len(done), len(jobs))
    return {job: done[job] for job in jobs}


def _checkpoints(plan: Plan, jobs: list[Job], folder: Path) -> dict[Job, Path]:
    """Named after everything that a trial depends on, so that none is reused wrongly."""
    import cloudpickle

    def digest(thing: Any) -> str:
        return str(joblib.hash(cloudpickle.dumps(thing)))

    sources = {name: fingerprint(source) for name, source in plan.sources.items()}
    methods = {name: digest((name, method, plan.metric)) for name, method in plan.methods.items()}
    return {
        job: folder
        / f"{joblib.hash(f'{sources[job[0]]} {methods[job[1]]} {plan.folds} {plan.seed} {job[2:]}')}.json"
        for job in jobs
    }


def _restored(path: Path) -> Outcome | None:
    try:
        return Outcome(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None

"""The main job: from a panel to a smaller, better blend with an honest estimate."""

from collections.abc import Mapping
from functools import partial

from descant.catalog import Spec
from descant.docstrings import with_shared_parameters
from descant.errors import DescantError, argument
from descant.metrics import MetricLike
from descant.panel import Panel
from descant.progress import Progress
from descant.validation.splits import Folds
from descant.workflows.blend_result import Blend
from descant.workflows.recipe import MaxMembers, Recipe, member_limit
from descant.workflows.without_truth import blend_without_truth


@with_shared_parameters()
def blend(
    panel: Panel,
    *,
    metric: MetricLike = None,
    max_members: MaxMembers = None,
    prune: Spec | None = None,
    fuse: Spec | None = None,
    costs: Mapping[str, float] | None = None,
    budget: float | None = None,
    cascade: bool = False,
    match: str | None = None,
    max_error: float | None = None,
    folds: Folds = 5,
    seed: int = 0,
    progress: Progress | None = None,
) -> Blend:
    """Choose members, combine them, and cross-validate both steps.

    With neither `prune` nor `fuse`, a combiner that drops members by itself is chosen for the panel.
    If a constant, the best member, or the mean, median or vote is clearly better, that is kept instead.

    Parameters
    ----------
    panel : Panel
        Out-of-fold or held-out predictions. Without the truth there is no estimate.
    {metric}
    max_members : int or "all", optional
        The most members to keep. The default method drops those that add nothing measurable, unless
        this is ``"all"``, which keeps every one that helps at all.
    {prune}
    {fuse}
    costs : mapping, optional
        What each member costs to call. With no budget, the cheaper of two equal blends is preferred.
        By default, the costs that the panel was read with.
    budget : float, optional
        The most that the kept members may cost together or, in a cascade, that a case may on average.
    cascade : bool
        Call members in order, and stop when a case's answer is settled. This gives the cheapest cascade
        that does as well as the full blend, by default in accuracy. A call costs 1 unless costs are given.
    match : str, optional
        The member that the cascade is to do as well as, in place of the full blend.
    max_error : float, optional
        The cascade sends unsure cases to a person, so that the rest have at most this error rate.
    folds : int or splitter
        The number of folds of the estimate, or a scikit-learn splitter.
    seed : int
        Seed of those folds.
    {progress}

    Returns
    -------
    Blend
        The kept members, how to combine them, and the score to expect on new cases.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.normal(size=500)
    >>> result = blend(Panel.from_arrays(truth + rng.normal(size=(6, 500)), truth), max_members=3)
    >>> len(result.members), result.gain.low > 0
    (3, True)
    """
    if not isinstance(panel, Panel):
        raise DescantError("blend takes a Panel: see descant.read_panel and Panel.from_frame")
    if isinstance(costs, str):
        raise DescantError(
            f"costs for each answer are read with the panel: read_panel(..., costs={costs!r})"
        )
    if not cascade and (match is not None or max_error is not None):
        name = "max_error" if match is None else "match"
        raise DescantError(f"{argument(name)} is for a cascade: add {argument('cascade', True)}")
    if panel.truth is None:
        if cascade or any(x is not None for x in (metric, max_members, prune, costs, budget)):
            raise DescantError(
                f"a metric, pruning, a cascade and a budget need the truth: name it with {argument('target')}"
            )
        return blend_without_truth(panel, fuse, list(panel.notes))
    if cascade:
        from descant.workflows import cascading

        if prune is not None or fuse is not None:
            name = "fuse" if prune is None else "prune"
            raise DescantError(
                f"a cascade chooses and combines its own members: leave out {argument(name)}"
            )
        most = member_limit(max_members)
        return cascading.cascade(
            panel, metric, costs, budget, match, max_error, most, folds, seed, progress
        )
    costs = costs if costs is not None else panel.mean_costs() or None
    # Fitting and its estimate load much that a blend without the truth has no use for.
    from descant.workflows.with_truth import blend_with_truth

    steps = partial(Recipe.of, metric=metric, prune=prune, fuse=fuse, max_members=max_members)
    return blend_with_truth(panel, steps, costs, budget, folds, seed, progress)

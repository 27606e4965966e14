"""The page for each type of result."""

from collections.abc import Callable, Iterator
from typing import Any

from descant.errors import DescantError
from descant.reporting.page import Report


def _pages() -> Iterator[tuple[type, Callable[[Any], Report]]]:
    """Lightest first, and imported in turn, so that a blend's report does not load scikit-learn."""
    from descant.reporting.blend_page import blend_page
    from descant.workflows.blend_result import Blend

    yield Blend, blend_page
    from descant.reporting.multi_target_page import multi_target_page
    from descant.workflows.multi_target_result import MultiTargetBlend

    yield MultiTargetBlend, multi_target_page
    from descant.reporting.audit_page import audit_page
    from descant.workflows.auditing import Audit

    yield Audit, audit_page
    from descant.reporting.forecast_page import backtest_page
    from descant.workflows.backtesting import Backtest

    yield Backtest, backtest_page
    from descant.reporting.replay_page import replay_page
    from descant.workflows.replaying import Replay

    yield Replay, replay_page
    from descant.reporting.evaluation_page import evaluation_page
    from descant.workflows.evaluating import Evaluation

    yield Evaluation, evaluation_page
    from descant.reporting.comparison_page import comparison_page
    from descant.reporting.lesson_page import lesson_page
    from descant.reporting.shrink_page import shrink_page
    from descant.shrinking.result import Shrinkage
    from descant.workflows.comparing.result import Comparison
    from descant.workflows.explaining import Lesson

    yield from ((Comparison, comparison_page), (Lesson, lesson_page), (Shrinkage, shrink_page))


def report(result: object) -> Report:
    """Make the HTML report of a result.

    Parameters
    ----------
    result : object
        What `blend`, `audit`, `replay`, `evaluate`, `compare`, `explain` or `shrinkage` returned, or a
        fitted ensemble.

    Returns
    -------
    Report
        One self-contained page. It shows in a notebook, and has `.html` and `.save(path)`.

    Examples
    --------
    >>> import descant
    >>> panel = descant.Panel.from_arrays({"a": [1.1, 2.2, 2.9], "b": [0.7, 2.1, 3.2]})
    >>> "<h1>" in descant.report(descant.blend(panel, fuse="mean")).html
    True
    """
    result = getattr(result, "blend_", result)
    for result_type, page in _pages():
        if isinstance(result, result_type):
            return page(result)
    raise DescantError(f"there is no report for a {type(result).__name__}")

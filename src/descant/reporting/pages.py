"""The page for each kind of result."""

from importlib import import_module
from typing import Any

from descant.errors import DescantError
from descant.reporting.page import Report

# By name, so that one result's report does not load what the others need.
_PAGES = {
    "Blend": "blend_page",
    "Audit": "audit_page",
    "Replay": "replay_page",
    "Lesson": "lesson_page",
    "Shrinkage": "shrink_page",
    "Comparison": "comparison_page",
}


def report(result: Any) -> Report:
    """The HTML report of a result or of a fitted ensemble. It shows in a notebook, and has `.save`."""
    result = getattr(result, "blend_", result)
    if (page := _PAGES.get(type(result).__name__)) is None:
        raise DescantError(f"there is no report for a {type(result).__name__}")
    return getattr(import_module(f"descant.reporting.{page}"), page)(result)

"""The page for each kind of result."""

from descant.errors import DescantError
from descant.reporting.audit_page import audit_page
from descant.reporting.blend_page import blend_page
from descant.reporting.page import Report
from descant.reporting.replay_page import replay_page
from descant.workflows.auditing import Audit
from descant.workflows.blending import Blend
from descant.workflows.replaying import Replay


def report(result: Blend | Audit | Replay) -> Report:
    """The HTML report of a result. It shows in a notebook, and has `.save(path)`."""
    if isinstance(result, Blend):
        return blend_page(result)
    if isinstance(result, Audit):
        return audit_page(result)
    if isinstance(result, Replay):
        return replay_page(result)
    raise DescantError(f"there is no report for a {type(result).__name__}")

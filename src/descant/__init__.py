"""Descant: build, measure, prune and fuse ensembles, with an honest estimate of the gain."""

# ruff: noqa: F401  (the names are exported through __all__, which is computed)
from importlib import import_module
from typing import TYPE_CHECKING, Any

from descant.catalog import configure as configure
from descant.catalog import methods as methods
from descant.catalog.plugins import declare as declare
from descant.errors import DescantError as DescantError

if TYPE_CHECKING:
    from descant import diversity, fusion, metrics, online, pools, pruning
    from descant.checks import check_method as check_method
    from descant.estimators.dynamic import DynamicSelection as DynamicSelection
    from descant.estimators.ensemble import EnsembleClassifier as EnsembleClassifier
    from descant.estimators.ensemble import EnsembleRegressor as EnsembleRegressor
    from descant.estimators.storage import load as load
    from descant.estimators.storage import save as save
    from descant.panel import Panel as Panel
    from descant.reading.files import read_panel as read_panel
    from descant.reading.files import read_panels as read_panels
    from descant.reporting import plots as plots
    from descant.reporting.pages import report as report
    from descant.shrinking.result import shrink as shrink
    from descant.shrinking.result import shrinkage as shrinkage
    from descant.workflows.auditing import Audit as Audit
    from descant.workflows.auditing import audit as audit
    from descant.workflows.backtesting import Backtest as Backtest
    from descant.workflows.blend_result import Blend as Blend
    from descant.workflows.blending import blend as blend
    from descant.workflows.comparing.result import Comparison as Comparison
    from descant.workflows.comparing.run import compare as compare
    from descant.workflows.evaluating import Evaluation as Evaluation
    from descant.workflows.evaluating import evaluate as evaluate
    from descant.workflows.explaining import explain as explain
    from descant.workflows.multi_target import blend_targets as blend_targets
    from descant.workflows.multi_target_result import MultiTargetBlend as MultiTargetBlend
    from descant.workflows.replaying import Replay as Replay
    from descant.workflows.replaying import replay as replay
    from descant.workflows.retraining import repeated_panels as repeated_panels

__version__ = "0.3.0"

# These load on first use, so that `import descant` costs nothing.
_NAMES_BY_MODULE = {
    "checks": "check_method",
    "estimators.dynamic": "DynamicSelection",
    "estimators.ensemble": "EnsembleClassifier EnsembleRegressor",
    "estimators.storage": "load save",
    "panel": "Panel",
    "reading.files": "read_panel read_panels",
    "reporting.pages": "report",
    "shrinking.result": "shrink shrinkage",
    "workflows.auditing": "Audit audit",
    "workflows.backtesting": "Backtest",
    "workflows.blend_result": "Blend",
    "workflows.blending": "blend",
    "workflows.comparing.result": "Comparison",
    "workflows.comparing.run": "compare",
    "workflows.evaluating": "Evaluation evaluate",
    "workflows.explaining": "explain",
    "workflows.multi_target": "blend_targets",
    "workflows.multi_target_result": "MultiTargetBlend",
    "workflows.replaying": "Replay replay",
    "workflows.retraining": "repeated_panels",
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
_MODULES = ("diversity", "fusion", "metrics", "online", "plots", "pools", "pruning")
__all__ = sorted(["DescantError", "configure", "declare", "methods", *_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"descant.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module("descant.reporting.plots" if name == "plots" else f"descant.{name}")
    raise AttributeError(f"module 'descant' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

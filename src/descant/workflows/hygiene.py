"""Cases and members that are set aside, or queried, before any fitting."""

import zlib
from collections import defaultdict

import numpy as np

from descant.errors import DescantError
from descant.metrics import METRICS
from descant.panel import Panel

_SAMPLE = 5_000


def usable_cases(panel: Panel, notes: list[str]) -> Panel:
    """The cases that have the truth, if there is one, and some weight."""
    labelled = panel.labelled()
    if not labelled.case_weights.any():
        raise DescantError("no case has the truth")
    if missing := panel.n_cases - labelled.n_cases:
        notes.append(f"Cases with no truth are left out: {missing:,}.")
    return labelled if labelled.case_weights.all() else labelled.take(labelled.case_weights > 0)


def redundant(panel: Panel) -> dict[str, str]:
    """The members that repeat an earlier one exactly, or never answer, each with the reason."""
    reasons, seen = {}, defaultdict[int, list[str]](list)
    for member, name in enumerate(panel.members):
        single = panel.select([member])
        alike = seen[zlib.crc32(single.values.data)]
        twin = next(
            (n for n in alike if panel.select([n]).values.tobytes() == single.values.tobytes()),
            None,
        )
        if not single.present.any():
            reasons[name] = "never answers"
        elif twin is not None:
            reasons[name] = f"duplicate of {twin}"
        else:
            alike.append(name)
    if len(reasons) == panel.n_members:
        raise DescantError("no member answered any case that has the truth")
    return reasons


def inverted(panel: Panel) -> dict[str, float]:
    """The members that rank two classes clearly the wrong way round, each with its ROC area."""
    if panel.kind != "probabilities" or panel.n_classes != 2:
        return {}
    rows = [np.flatnonzero(panel.y == k) for k in (0, 1)]
    sample = panel.take(np.concatenate([part[:: len(part) // _SAMPLE + 1] for part in rows]))
    areas = {}
    for member, name in enumerate(panel.members):
        scores = sample.select([member]).values[0]
        truth, scores = sample.y[~np.isnan(scores)], scores[~np.isnan(scores)]
        if rarer := np.bincount(truth, minlength=2).min():
            area = METRICS["roc_auc"].score(truth, scores)
            if area < 0.5 - max(
                0.1, 4 * np.sqrt(1 / (6 * rarer))
            ):  # Four standard errors of chance.
                areas[name] = area
    return areas

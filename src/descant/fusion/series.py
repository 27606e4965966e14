"""Whether a panel of numbers holds series on different scales, and what each case's scale is."""

import numpy as np

from descant.aliases import Array
from descant.panel import Panel
from descant.panel.map_reduce import joined
from descant.panel.quantiles import median_of, middle_values
from descant.panel.series import series_of

#: Scales differ when their logarithms have a standard deviation above this, so that the largest
#: tenth are about five times the smallest. Those of the M3 competition have 1.0. Chosen by judgement.
_SERIES_SPREAD = 0.6
#: With no series named, the cases are binned by level, and the evidence must be stronger.
_LEVEL_SPREAD, _LEVEL_BINS, _SAMPLE_CASES = 1.0, 10, 500
#: A smaller group's errors are too few to tell its scale from chance.
_FEWEST_CASES = 3


def series_scales(panel: Panel) -> Array | None:
    """Each case's scale if they differ widely: as given, or else the typical error in its series."""
    scales, series = panel.scales, series_of(panel)
    if scales is None and series is not None and np.median(np.bincount(series)) >= _FEWEST_CASES:
        scales = _typical_errors(panel, series)[series]
    return scales if scales is not None and np.log(scales).std() > _SERIES_SPREAD else None


def errors_follow_level(panel: Panel) -> bool:
    """Whether small predictions have far smaller errors than large ones, as unnamed series do."""
    if panel.n_cases < 5 * _LEVEL_BINS:
        return False
    sample = panel.take(slice(0, None, -(-panel.n_cases // _SAMPLE_CASES))).fetched()
    ranks = np.abs(median_of(sample.values)).argsort().argsort()
    errors = np.log(_typical_errors(sample, ranks * _LEVEL_BINS // len(ranks)))
    return bool(errors.std() > _LEVEL_SPREAD and errors[-1] > errors[0])


def _typical_errors(panel: Panel, series: Array) -> Array:
    errors = np.bincount(series, np.nan_to_num(_median_errors(panel))) / np.bincount(series)
    # A series that every member gets exactly right must not take all the weight.
    return np.where(errors > 0, errors, np.median(errors[errors > 0]) if errors.any() else 1)


@joined
def _median_errors(panel: Panel) -> Array:
    # The lower median, since one of two members may be wild.
    return np.concatenate([middle_values(np.abs(b.values - b.y))[0] for _, b in panel.blocks()])

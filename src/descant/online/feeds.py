"""When, in a replay, each case's label comes and when the case would expire."""

import numpy as np

from descant.aliases import Array
from descant.errors import DescantError, argument, require_range
from descant.online.settings import Settings
from descant.online.stream import NEVER, Feed
from descant.online.times import Length, cases_or_time, seconds_in
from descant.panel import Panel
from descant.validation.timing import answered_at, first_knowing


def plan_feed(panel: Panel, settings: Settings, delay: Length | None) -> tuple[Feed, str]:
    """The feed for a panel in time order, and in words how its labels arrive."""
    numbers, times = np.arange(panel.n_cases), answered_at(panel)
    if isinstance(settings.window, str):
        expiries = _first_after(times, times, settings.window, "window")
    else:
        expiries = numbers + settings.window
    if panel.label_times is not None:
        if delay is not None:
            raise DescantError("give a delay or label times, not both")
        return Feed(_at_label_times(panel, panel.label_times), expiries), "at their own times"
    delay = cases_or_time(delay or 0, "delay")
    if isinstance(delay, str):
        return Feed(_first_after(times, panel.times, delay, "delay"), expiries), f"after {delay}"
    require_range("delay", delay, 0, NEVER)
    labels, words = numbers + 1 + delay, f"after {delay:,} more cases" if delay else "at once"
    if panel.origins is not None:
        words = f"{words}, but no sooner than" if delay else "at"
        words += " the first origin after their time"
    elif times is not None and (times[1:] == times[:-1]).any():
        words += ", but only when every case of their time is answered"
    labels = np.maximum(labels, first_knowing(panel))
    return Feed(labels, expiries), words


def _first_after(answered: Array | None, times: Array | None, length: str, name: str) -> Array:
    """For each case, the first that is answered more than this length of time after its time."""
    if answered is None or times is None or times.dtype.kind != "M":
        raise DescantError(
            f"{argument(name, length)} needs each case's date and time: pass {argument('time')} "
            "with a column of dates, or give a number of cases"
        )
    answered, times = (x.astype("datetime64[us]").astype(np.int64) for x in (answered, times))
    microseconds = min(round(seconds_in(length, name) * 1e6), 2**62)
    return np.searchsorted(answered, times + microseconds, side="right")


def _at_label_times(panel: Panel, label_times: Array) -> Array:
    times = answered_at(panel)
    if times is None or (times.dtype.kind == "M") != (label_times.dtype.kind == "M"):
        raise DescantError(f"label times need case times of the same kind: pass {argument('time')}")
    if (early := label_times < times).any():
        raise DescantError(
            f"the case at {times[early.argmax()]} has its label at {label_times[early.argmax()]}, "
            f"before it happens. Check {argument('label_time')}"
        )
    return np.where(np.isnan(label_times), NEVER, np.searchsorted(times, label_times, side="right"))

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtri

LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
#: Each member's bias, in units of the truth's noise.
BIASES = {"good": 0.0, "high": 1.5, "higher": 3.0}


@pytest.fixture
def hub():
    """Make a hub's table of forecasts, and its table of truths. The last origin has no truth."""

    def make(weeks=12, places=4, spread=1.0):
        rng, days = (
            np.random.default_rng(0),
            [date(2025, 1, 4) + timedelta(7 * k) for k in range(99)],
        )
        signal = rng.uniform(20, 60, (weeks + 2, places))
        truth = (signal + rng.normal(size=signal.shape)).round(3)
        rows = [
            (name, days[t], "cases", h, days[t + h], f"{p:02}", "quantile", level, value)
            for name, bias in BIASES.items()
            for t in range(weeks)
            for h in (1, 2)
            for p in range(places)
            for level in LEVELS
            for value in [round(signal[t + h, p] + bias + spread * ndtri(level), 3)]
        ]
        names = ["model_id", "origin_date", "target", "horizon", "target_end_date", "location"]
        names += ["output_type", "output_type_id", "value"]
        known = [(days[t], f"{p:02}", truth[t, p]) for t in range(weeks) for p in range(places)]
        return (
            pl.DataFrame(rows, names, orient="row"),
            pl.DataFrame(known, ["date", "location", "value"], orient="row"),
        )

    return make


@pytest.fixture
def read(tmp_path):
    import descant

    def both(forecasts, truth, **options):
        forecasts.write_csv(tmp_path / "forecasts.csv")
        truth.write_csv(tmp_path / "truth.csv")
        return descant.read_panel(
            tmp_path / "forecasts.csv", truth=tmp_path / "truth.csv", **options
        )

    return both

"""The series and the horizon of each forecast, as far as a panel tells them."""

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.panel.type import Panel


def series_names(panel: Panel) -> pl.Series | None:
    layout = panel.schema.layout
    if layout is None or panel.keys is None:
        return None
    columns = layout.forecasts.series if layout.forecasts else filter(None, [layout.series])
    parts = [pl.col(name).cast(pl.String).fill_null("") for name in columns]
    return panel.keys.select(pl.concat_str(parts, separator=", ")).to_series() if parts else None


def series_of(panel: Panel) -> Array | None:
    """Number the cases by their series, if the panel names any."""
    if (names := series_names(panel)) is not None:
        return names.rank("dense").to_numpy().astype(int) - 1
    return None if panel.groups is None else np.unique(panel.groups, return_inverse=True)[1]


def horizon_names(panel: Panel) -> pl.Series | None:
    """The horizon's column or, failing that, each time's place among those of its origin."""
    forecasts = panel.schema.layout and panel.schema.layout.forecasts
    if forecasts and forecasts.horizon and panel.keys is not None:
        return panel.keys[forecasts.horizon].cast(pl.String).fill_null("")
    if panel.times is None:
        return None
    # The next forecasts have one origin, which their table need not name.
    origins = np.zeros(panel.n_cases) if panel.origins is None else panel.origins
    cases = pl.DataFrame({"origin": origins, "time": panel.times})
    return cases.select(pl.col("time").rank("dense").over("origin").cast(pl.String)).to_series()

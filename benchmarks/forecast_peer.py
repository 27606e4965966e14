"""AutoGluon-TimeSeries' ensemblers on a season that forecasts.py wrote, which they then replace.

Each forecast is an item of one step, so a refit uses every truth that is known, of any horizon.
"""

import sys
import time

import numpy as np
import pandas as pd
from autogluon.timeseries import TimeSeriesDataFrame
from autogluon.timeseries.models.ensemble import GreedyEnsemble, LinearStackerEnsemble

season = dict(np.load(sys.argv[1]))
values, truth, origins, times = (season[name] for name in ("values", "truth", "origins", "times"))
levels, days = season["levels"].tolist(), pd.date_range("2000-01-01", periods=2)


def frame(rows, columns, steps):
    index = pd.MultiIndex.from_product(
        [range(len(rows) // len(steps)), steps], names=["item_id", "timestamp"]
    )
    return TimeSeriesDataFrame(pd.DataFrame(rows, index, columns))


def forecasts(cases):
    columns, middle = ["mean", *map(str, levels)], len(levels) // 2
    return {
        f"m{i}": frame(np.c_[own[cases, middle], own[cases]], columns, days[1:])
        for i, own in enumerate(values)
    }


results = {}
for name, kind in (("greedy", GreedyEnsemble), ("linear", LinearStackerEnsemble)):
    output, model, took, waited = np.median(values, axis=0), None, [], np.inf
    rounds = [o for o in np.unique(origins) if (~np.isnan(truth) & (times < o)).any()]
    for origin in rounds:
        if (waited := waited + 1) >= season["every"]:
            known = np.flatnonzero(~np.isnan(truth) & (times < origin))
            given = {member: [own] for member, own in forecasts(known).items()}
            data = frame(truth[known].repeat(2)[:, None], ["target"], days)
            start = time.perf_counter()
            model = kind(prediction_length=1, quantile_levels=levels, eval_metric="WQL", freq="D")
            model.fit(given, [data])
            took.append(time.perf_counter() - start)
            waited = 0
        cases = np.flatnonzero(origins == origin)
        output[cases] = model.predict(forecasts(cases)).to_numpy()[:, 1:]
    results |= {name: output, f"{name}_seconds": np.mean(took) * len(rounds)}
np.savez(sys.argv[1], **results)

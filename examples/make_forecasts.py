"""Make a small, simulated forecast hub: weekly admissions in four regions, by five models.

Run from the repository's root: python examples/make_forecasts.py
"""

from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
REGIONS = {"north": 900, "east": 400, "south": 150, "west": 60}
#: On the log scale: each model's bias, its noise, and the spread that it claims. Then its first week.
MODELS = {
    "mechanistic": (0.0, 0.08, 0.14, 0),
    "trend": (0.2, 0.2, 0.1, 0),
    "seasonal": (-0.25, 0.2, 0.3, 0),
    "baseline": (0.1, 0.35, 0.2, 0),
    "newcomer": (0.0, 0.1, 0.12, 8),
}
WEEKS, HORIZONS = 26, (1, 2)


def week(number: int) -> date:
    return date(2025, 10, 4) + timedelta(weeks=number)


def main(folder: Path) -> None:
    rng, forecasts, truths = np.random.default_rng(0), [], []
    for region, size in REGIONS.items():
        wave = size * (0.3 + np.exp(-(((np.arange(WEEKS + 2) - rng.uniform(10, 16)) / 5) ** 2)))
        observed = np.rint(wave * np.exp(rng.normal(0, 0.1, len(wave)))).astype(int)
        truths += [(week(t), region, int(observed[t])) for t in range(WEEKS)]
        for origin, horizon, model in product(range(WEEKS), HORIZONS, MODELS):
            bias, noise, spread, first = MODELS[model]
            if origin < first or rng.random() < 0.05:
                continue
            scores = bias + horizon**0.5 * (rng.normal(0, noise) + spread * ndtri(LEVELS))
            task = model, week(origin), horizon, week(origin + horizon), region, "quantile"
            values = np.rint(wave[origin + horizon] * np.exp(scores)).astype(int)
            forecasts += [(*task, *pair) for pair in zip(LEVELS, values.tolist(), strict=True)]
    names = ["model_id", "origin_date", "horizon", "target_end_date", "location", "output_type"]
    table = pl.DataFrame(forecasts, [*names, "output_type_id", "value"], orient="row")
    table.write_parquet(folder / "admissions_forecasts.parquet")
    truth = pl.DataFrame(truths, ["target_end_date", "location", "observation"], orient="row")
    truth.write_csv(folder / "admissions.csv")


if __name__ == "__main__":
    main(Path(__file__).parent)

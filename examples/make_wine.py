"""Make wine.csv: three cultivars of wine (M. Forina and others, UCI), as scikit-learn bundles them."""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_wine

wine = load_wine()
table = pl.DataFrame(wine.data, wine.feature_names).with_columns(
    cultivar=wine.target_names[wine.target]
)
table.sample(fraction=1, shuffle=True, seed=0).write_csv(Path(__file__).with_name("wine.csv"))

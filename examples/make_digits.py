"""Make the demo's files: is a handwritten digit odd or even?

The images are the UCI optical digits (E. Alpaydin and C. Kaynak) that scikit-learn bundles.
digits_oof.csv has out-of-fold probabilities and the truth; digits_new.csv has the same members'
probabilities for other images.
"""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

MODELS = {
    "logistic": LogisticRegression(max_iter=500),
    "logistic_smooth": LogisticRegression(C=0.05),
    "bayes": GaussianNB(var_smoothing=0.01),
    "knn_3": KNeighborsClassifier(3),
    "knn_15": KNeighborsClassifier(15),
    "tree_shallow": DecisionTreeClassifier(max_depth=3, random_state=0),
    "tree_deep": DecisionTreeClassifier(min_samples_leaf=4, random_state=0),
    "forest": RandomForestClassifier(random_state=0),
    "extra_trees": ExtraTreesClassifier(random_state=0),
    "boosting": HistGradientBoostingClassifier(max_iter=60, random_state=0),
    "mlp_small": MLPClassifier((8,), learning_rate_init=0.01, max_iter=600, random_state=0),
    "mlp_wide": MLPClassifier((64,), learning_rate_init=0.01, max_iter=600, random_state=0),
}

pixels, digits = load_digits(return_X_y=True)
# Half of each image is hidden, so that the members have mistakes to disagree about.
features, parity = pixels[:, :32] / 16, np.where(digits % 2, "odd", "even")
known, new = np.split(np.random.default_rng(0).permutation(len(parity))[:1300], [1200])

out_of_fold, later = {"id": known}, {"id": new}
for name, model in MODELS.items():
    out_of_fold[name] = cross_val_predict(
        model, features[known], parity[known], method="predict_proba"
    )[:, 1]
    later[name] = model.fit(features[known], parity[known]).predict_proba(features[new])[:, 1]

folder = Path(__file__).parent
pl.DataFrame(out_of_fold | {"target": parity[known]}).write_csv(
    folder / "digits_oof.csv", float_precision=4
)
pl.DataFrame(later).write_csv(folder / "digits_new.csv", float_precision=4)

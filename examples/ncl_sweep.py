"""Negative correlation learning on the diabetes data of Efron et al., as λ goes from 0 to 1.

Run it with the extra `neural`. It writes docs/images/ncl-sweep.png, or the file that is named.
"""

import sys

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import descant
from descant.pools.neural import NegativeCorrelation

STRENGTHS = (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98)


def sweep(strengths=STRENGTHS, trainings=20):
    X, y = load_diabetes(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, scale(y), random_state=0)
    for strength in strengths:
        pool = NegativeCorrelation(
            task="regression", strength=strength, hidden=2, epochs=60, cv=None
        )
        panels = descant.repeated_panels(pool, X, y, X_test, y_test, trainings=trainings, share=0.7)
        yield descant.diversity.bias_variance_covariance(panels)


if __name__ == "__main__":
    terms, figure = list(sweep()), Figure((9, 3.2), layout="constrained")
    titles = {
        "covariance": "covariance between members",
        "member_error": "a member's squared error",
        "ensemble_error": "the mean's squared error",
    }
    for ax, (name, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        values = [getattr(each, name) for each in terms]
        ax.plot(STRENGTHS, values, "o-")
        ax.set(xlabel="λ", title=title)
        ax.spines[["top", "right"]].set_visible(False)
        print(name, *(f"{value:.3f}" for value in values))
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "docs/images/ncl-sweep.png", dpi=90)

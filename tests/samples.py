"""Panels that the tests share."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from descant import Panel

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "examples" / "digits_oof.csv"
FORMS = ("binary", "multiclass", "binary_labels", "labels", "numbers")


def arrays(form, n_members=6, n_cases=300, seed=0):
    """Predictions of graded quality, and the truth."""
    rng = np.random.default_rng(seed)
    noise = np.linspace(0.8, 2, n_members)
    if form == "numbers":
        truth = rng.normal(10, 3, n_cases)
        return truth + noise[:, None] * rng.normal(size=(n_members, n_cases)), truth
    n_classes = 2 if form.startswith("binary") else 3
    truth = rng.integers(n_classes, size=n_cases)
    scores = rng.normal(size=(n_members, n_cases, n_classes)) * noise[:, None, None]
    scores = np.exp(scores + 1.5 * np.eye(n_classes)[truth])
    if form.endswith("labels"):
        return scores.argmax(axis=2), truth
    scores /= scores.sum(axis=2, keepdims=True)
    return (scores[:, :, 1] if n_classes == 2 else scores), truth


def with_gaps(predictions, share=0.3, seed=0):
    gappy = predictions.astype(float)
    gappy[np.random.default_rng(seed).random(gappy.shape[:2]) < share] = np.nan
    return gappy


def make(form, n_members=6, n_cases=300, seed=0, gaps=0.0, **options):
    predictions, truth = arrays(form, n_members, n_cases, seed)
    return Panel.from_arrays(
        with_gaps(predictions, gaps) if gaps else predictions, truth, **options
    )


def from_oracle(right):
    """A panel whose members are right where a (members, cases) array is 1."""
    return Panel.from_arrays(
        np.asarray(right, dtype=int), np.ones(len(right[0]), int), classes=[0, 1]
    )


def one_pair():
    """(a, b, c, d) = (0.5, 0.2, 0.1, 0.2)."""
    return from_oracle([[1] * 7 + [0] * 3, [1] * 5 + [0, 0, 1, 0, 0]])


def ten_members():
    """Fifteen cases from Kuncheva & Whitaker (2003), one per word."""
    words = """1000001000 0100101000 1011010110 1001110011 1101110001 1111010000 1010001011 0000100001
        0010011001 0100100000 0000010011 1011000001 0101100110 1011111010 1111001001"""
    return from_oracle(np.array([list(map(int, word)) for word in words.split()]).T)


def five_voters():
    votes = ["00011201", "00110121", "01010120", "00012221", "00110101"]
    return Panel.from_arrays([list(map(int, v)) for v in votes], list(map(int, "00011122")))


def raw_table(n_rows=320):
    """Features of every kind, three classes, and an amount."""
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=n_rows), rng.choice(["red", "green", "blue"], n_rows)
    amount = size + 1.5 * (colour == "red") + 0.2 * rng.normal(size=n_rows)
    frame = pd.DataFrame(
        {
            "id": np.arange(1000, 1000 + n_rows),
            "size": np.where(rng.random(n_rows) < 0.05, np.nan, size),
            "colour": colour,
            "day": [f"{1 + i % 28:02}/{1 + i % 12:02}/2024" for i in range(n_rows)],
            "remark": [f"seen by clerk{rng.integers(900)}" for _ in range(n_rows)],
            "shop": [f"s{number}" for number in rng.integers(50, size=n_rows)],
        }
    )
    return frame, np.array(["low", "middle", "high"])[np.digitize(amount, [0, 1])], amount


class AlwaysFirst(ClassifierMixin, BaseEstimator):
    """A user's own estimator, which no allow-list holds."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]

"""Make two simulated tables: answers of models with prices, and judges' verdicts with a few labels.

Run from the repository's root: python examples/make_judged.py
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import softmax

#: Each model's skill, and its price in cents.
MODELS = {"tiny": (1.2, 0.1), "small": (1.6, 0.3), "medium": (1.9, 1.0), "large": (2.4, 5.0)}
#: How good each system is, and each judge's leniency and noise.
SYSTEMS = {"new": 0.9, "old": 0.3}
JUDGES = {"judge_a": (0.4, 0.3), "judge_b": (0.6, 0.5), "judge_c": (0.1, 0.4)}


def tickets(rng: np.random.Generator, n: int = 1000) -> pl.DataFrame:
    topics = np.array(["billing", "bug", "sales"])
    truth, ease, shared = rng.integers(3, size=n), rng.gamma(3, 0.5, n), rng.normal(0, 0.6, (n, 3))
    parts = []
    for model, (skill, cents) in MODELS.items():
        scores = np.eye(3)[truth] * skill * ease[:, None] + shared + rng.normal(0, 0.8, (n, 3))
        said = {
            "answer": topics[scores.argmax(1)],
            "confidence": softmax(scores, 1).max(1).round(2),
        }
        parts.append({"ticket": np.arange(n), "model": model, **said, "cents": cents})
    return pl.concat(pl.DataFrame(part | {"topic": topics[truth]}) for part in parts)


def verdicts(rng: np.random.Generator, n: int = 2000, n_labels: int = 200) -> pl.DataFrame:
    system = rng.choice(list(SYSTEMS), n)
    quality = rng.normal([SYSTEMS[name] for name in system])
    table = {"id": np.arange(n), "system": system}
    for judge, (leniency, noise) in JUDGES.items():
        table[judge] = np.where(quality + rng.normal(leniency, noise, n) > 0, "pass", "fail")
    labels = pl.Series("label", np.where(quality > 0, "pass", "fail"))
    return pl.DataFrame(table).with_columns(labels.scatter(rng.permutation(n)[n_labels:], None))


if __name__ == "__main__":
    folder, rng = Path(__file__).parent, np.random.default_rng(0)
    tickets(rng).write_csv(folder / "tickets.csv")
    verdicts(rng).write_csv(folder / "verdicts.csv")

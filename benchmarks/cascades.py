"""What cascades cost and score on held-out cases, beside the full blend, the best member and BARGAIN."""

from functools import partial

import numpy as np
import pandas as pd
import tables
from BARGAIN import BARGAIN_A, Oracle, Proxy
from harness import arguments, run_parts, seconds

import descant
from descant.metrics import resolve
from descant.pruning.budget import Budget
from descant.pruning.cascading import Goal
from descant.workflows.cascading import fit_cascade
from descant.workflows.recipe import Recipe

SPLITS = 20


def cascade(panel, **goal):
    """What `descant.blend(panel, cascade=True)` keeps, without the time that its estimate takes."""
    prices = Budget.of(panel, panel.mean_costs() or dict.fromkeys(panel.members, 1), None)
    return fit_cascade(panel, prices, Goal(resolve("accuracy", panel), **goal), None).cascade


def accuracy(output, panel):
    return (panel.output_shape.likeliest(output) == panel.y).mean()


def halves(panel, count=SPLITS):
    for seed in range(100, 100 + count):
        order = np.random.default_rng(seed).permutation(panel.n_cases)
        yield map(panel.take, np.array_split(order, 2))


def against_the_blend(name, pairs):
    rows = []
    for train, test in pairs:
        walk, full = cascade(train).walk(test), Recipe.of(train).fuse_members(train)
        rows.append(
            (accuracy(full.apply(test), test), accuracy(walk.output, test), walk.calls.mean())
        )
    print("{}: blend {:.4f}, cascade {:.4f} with {:.2f} calls".format(name, *np.mean(rows, axis=0)))


def pools(options):
    def pairs():
        for path in sorted((options.pools or options.data / "pools").glob("*-oof.parquet")):
            if (train := descant.read_panel(path, "target")).classes:
                test = descant.read_panel(str(path).replace("-oof", "-test"), "target")
                assert test.classes == train.classes
                yield train, test

    against_the_blend("pools", pairs())


def panels(options):
    for name, count in (("iceberg-oof", SPLITS), ("cifar10-labels", 4)):
        panel = descant.read_panel(options.data / "panels" / f"{name}.csv.gz", "target")
        against_the_blend(name, halves(panel, count))


def bargain(test, proxy, oracle, target):
    """Its accuracy and its cost. It needs no truth, and calibrates on the test cases themselves."""
    labels, sure = test.labels(), np.nan_to_num(test.values.max(axis=2))
    cheap, strong = Proxy(verbose=False, max_workers=1), Oracle(verbose=False, max_workers=1)
    cheap.proxy_func = lambda i: (labels[proxy, i], sure[proxy, i])
    strong.oracle_func = lambda i, said: (said == labels[oracle, i], labels[oracle, i])
    method = BARGAIN_A(cheap, strong, target=target, verbose=False)
    answers, asked = method.process(np.arange(test.n_cases), return_oracle_usage=True)
    costs = test.costs.select(test.members).to_numpy()
    return np.mean(answers == test.y), np.mean(costs[:, proxy] + costs[:, oracle] * asked)


def language_models(options):
    for name in ("mmlu", "medmcqa"):
        path = options.data / "judges" / f"{name}-costs-long.csv.gz"
        panel = descant.read_panel(path, "target", costs="usd")
        best = int((panel.labels() == panel.y).mean(axis=1).argmax())
        price, found = panel.mean_costs()[panel.members[best]], {}
        for train, test in halves(panel):
            base, own = np.mean(test.labels()[best] == test.y), {}
            for goal in (
                {"match": panel.members[best]},
                {"budget": price},
                {"budget": 0.6 * price},
            ):
                walk = (fitted := cascade(train, **goal)).walk(test)
                spent = test.costs.select(fitted.members).to_numpy().cumsum(axis=1)
                cost = spent[np.arange(test.n_cases), walk.calls - 1].mean()
                own[str(goal)] = accuracy(walk.output, test), cost
            for proxy in ("gpt-4o-mini", "llama3.1-70b"):
                for target in (0.85, 0.9, 0.95, 0.98):
                    own[f"BARGAIN {proxy} {target}"] = bargain(
                        test, panel.members.index(proxy), best, target
                    )
            for method, (score, cost) in own.items():
                found.setdefault(method, []).append((100 * (score - base), cost / price))
        for method, rows in found.items():
            print(
                "{} {}: {:+.2f} points at {:.0%} of the cost".format(
                    name, method, *np.mean(rows, axis=0)
                )
            )


def estimator(options):
    """On 4,000 training rows, with no time limit."""
    rows = {}
    for name in ("adult", "letter", "magic", "mammography", "pendigits", "satimage", "phoneme"):
        table = pd.concat(tables.halves(options.data, name, most=None))
        (X, y), (new, truth) = (
            (t.drop(columns="target"), t.target) for t in (table[:4000], table[4000:])
        )
        many = new.sample(10_000, replace=True, random_state=0)
        full, fast = (descant.EnsembleClassifier(cascade=each).fit(X, y) for each in (False, True))
        speed = seconds(partial(full.predict, many)) / seconds(partial(fast.predict, many))
        rows[name] = speed, 100 * (fast.score(new, truth) - full.score(new, truth))
        print("{}: {:.1f}x, {:+.2f} points".format(name, *rows[name]), flush=True)
    print("median {:.1f}x, {:+.2f} points".format(*np.median(list(rows.values()), axis=0)))


if __name__ == "__main__":
    run_parts(arguments(__doc__), pools, panels, language_models, estimator)

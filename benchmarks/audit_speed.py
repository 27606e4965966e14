"""The audit, the ordering pruners and Dawid-Skene, beside their peers."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, run_parts, seconds, show, simulated, simulated_panel
from peer import peer_greedy

import descant
from descant.metrics import Decision


def dawid_skene(options):
    from crowdkit.aggregation import DawidSkene

    for name in ("crowd-dog-long", "crowd-product-long"):
        path = options.data / "panels" / f"{name}.csv.gz"
        answers = pd.read_csv(path).rename(
            columns={"case": "task", "member": "worker", "prediction": "label"}
        )
        truth, panel = answers.groupby("task")["target"].first(), descant.read_panel(path, "target")

        def ours():
            return Decision()(descant.fusion.dawid_skene(panel).apply(panel))

        def theirs():
            return DawidSkene().fit_predict(answers)

        accuracies = np.mean(ours() == panel.y), np.mean(theirs()[truth.index] == truth)
        show(
            f"{name}, accuracy {accuracies[0]:.4f} against {accuracies[1]:.4f}",
            seconds(ours, 5),
            seconds(theirs),
        )


def audit(options):
    # DESlib's package does not import beside a current scikit-learn, but this module stands alone.
    deslib = runpy.run_path(str(Path(find_spec("deslib").origin).parent / "util" / "diversity.py"))
    panel = simulated_panel(1_000, 100_000)
    labels = panel.select(range(50)).labels().T.astype(int)
    theirs = seconds(
        lambda: deslib["compute_pairwise_diversity"](panel.y, labels, deslib["Q_statistic"]), 1
    )
    show(
        "audit and report of 1,000 x 100,000, against Q on 50",
        seconds(lambda: descant.report(descant.audit(panel)), 2),
        theirs,
    )


def ordering(options):
    panel = descant.Panel.from_arrays(*simulated(500, 20_000))
    theirs = seconds(peer_greedy(panel, "accuracy", rounds=100), 1)
    exact = {
        "greedy": "rounds=100,metric=accuracy",
        "backward": "max_members=100,metric=accuracy",
        "bagged_greedy": "metric=accuracy,rounds=100",
        "brd": "min_members=100,max_members=100",
    }
    for method in descant.methods("pruner"):
        if method.family == "ordering":
            pruner = descant.configure(f"{method.name}:{exact.get(method.name, 'size=100')}")
            show(f"{pruner}, of 500 x 20,000", seconds(lambda: pruner(panel), 2), theirs)


if __name__ == "__main__":
    run_parts(arguments(__doc__), dawid_skene, audit, ordering)

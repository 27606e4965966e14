import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import make

import descant
from descant import DescantError, Panel
from descant.online import ConflictError, OnlineBlend, UnknownCaseError

RULES = [rule for rule in descant.methods("rule") if "probabilities" in rule.kinds]
LEARNERS = [rule.name for rule in RULES if rule.family != "baseline"]
FOR_NUMBERS = [rule.name for rule in RULES if "numbers" in rule.kinds and rule.needs_truth]
PAIRS = [
    (rule.name, form)
    for rule in RULES
    for form in ("binary", "multiclass", "numbers")
    if (form != "numbers" or "numbers" in rule.kinds) and (form == "binary" or not rule.two_classes)
]


def case_by_case(panel, rule, due, **settings):
    live, outputs = OnlineBlend(panel.classes, rule, **settings), []
    for case in range(panel.n_cases):
        for earlier in np.flatnonzero(due == case):
            if earlier in live._state.cases and (
                not settings.get("flagged_only") or live.decide(earlier)
            ):
                live.learn(earlier, panel.y[earlier])
        said = {
            n: v
            for n, v in zip(panel.members, panel.values[:, case].tolist(), strict=True)
            if not np.isnan(v).any()
        }
        fused = live.predict(case, said)
        outputs.append(list(fused.values()) if isinstance(fused, dict) else fused)
    return outputs, live


@pytest.mark.parametrize(("rule", "form"), PAIRS)
def test_replay_equals_calls_a_case_at_a_time(rule, form):
    panel = make(form, gaps=0.4)
    expected, _ = case_by_case(panel, rule, np.arange(300) + 8)
    assert_allclose(
        descant.replay(panel, rule, delay=7).output,
        expected,
        rtol=1e-4 if form == "multiclass" else 1e-8,
    )


@pytest.mark.parametrize("rule", ["auto", "market"])
@pytest.mark.parametrize("settings", [{}, {"default": 0}, {"flagged_only": True, "cutoff": 0.4}])
def test_the_same_with_labels_out_of_order_or_too_late(rule, settings):
    waits = np.random.default_rng(0).integers(30, size=300)
    panel = make("binary", times=np.arange(300), label_times=np.arange(300) + waits)
    expected, live = case_by_case(panel, rule, np.arange(300) + waits + 1, window=20, **settings)
    result = descant.replay(panel, rule, window=20, **settings)
    assert_allclose(result.output, expected, rtol=1e-8)
    assert result.run.counts["expired"] == live.counts["expired"] > 30


@pytest.mark.parametrize("rule", LEARNERS)
def test_replay_never_looks_ahead(rule):
    panel = make("binary")
    altered = Panel.from_arrays(panel.values, np.where(np.arange(300) < 100, panel.y, 1 - panel.y))
    before, after = (descant.replay(p, rule, delay=10).output for p in (panel, altered))
    assert_array_equal(before[:111], after[:111])
    assert before[111] != after[111]


def test_replay_follows_the_times_and_answers_in_row_order():
    order = np.random.default_rng(0).permutation(300)
    shuffled = make("binary", times=np.arange(300)).take(order)
    assert_array_equal(
        descant.replay(shuffled).output, descant.replay(make("binary")).output[order]
    )


def teach(live, cases, start=0, seed=0, **skills):
    rng = np.random.default_rng(seed)
    for case in range(start, start + cases):
        truth = int(rng.integers(2))
        live.predict(
            case,
            {
                n: float(1 / (1 + np.exp(s * (1 - 2 * truth) + rng.normal())))
                for n, s in skills.items()
            },
        )
        live.learn(case, truth)


@pytest.mark.parametrize("rule", LEARNERS)
def test_first_prediction_is_in_range_and_a_newcomer_starts_fairly(rule):
    live = OnlineBlend([0, 1], rule)
    assert 0.2 <= live.predict("first", {"a": 0.2, "b": 0.3}) <= 0.3
    teach(live, 200, a=1, b=1)
    live.predict("new", {"a": 0.5, "b": 0.5, "c": 0.5})
    assert 0.1 < live.weights["c"] < 0.45


@pytest.mark.parametrize("rule", LEARNERS)
def test_retiring_moves_no_weight_to_a_wrong_name(rule):
    live = OnlineBlend([0, 1], rule)
    teach(live, 300, good=2, fair=1.5, poor=0)
    live.predict("pending", {"good": 0.99, "fair": 0.5, "poor": 0.5})
    before = live.weights
    live.retire("good")
    live.retire("good")
    assert list(live.weights) == ["fair", "poor"]
    assert live.weights["fair"] >= max(before["fair"], live.weights["poor"])
    live.predict("next", {"fair": 0.5, "poor": 0.5, "heir": 0.5})
    inherited = live._state.slots[:-1, :3, 0].copy()
    live.learn("pending", 1)
    assert_array_equal(live._state.slots[:-1, :3, 0], inherited)


@pytest.mark.parametrize("when", [0, 200])
@pytest.mark.parametrize("rule", FOR_NUMBERS)
def test_one_huge_error_or_nan_does_no_lasting_harm(rule, when):
    panel = make("numbers", n_cases=4000)
    spoiled = panel.values.copy()
    spoiled[0, when], spoiled[1, when + 1] = 1e30, np.nan
    outputs = (descant.replay(p, rule).output for p in (panel, Panel.from_arrays(spoiled, panel.y)))
    clean, after = (np.sqrt(np.mean((output - panel.y)[3000:] ** 2)) for output in outputs)
    assert after < 1.15 * clean


@pytest.mark.parametrize("rule", LEARNERS)
@pytest.mark.parametrize("stray", [False, True])
def test_a_feed_of_frauds_only_does_not_teach_that_all_is_fraud(rule, stray):
    rng, live, fused = np.random.default_rng(0), OnlineBlend(["ok", "fraud"], rule, window=50), []
    for case in range(4000):
        fraud = rng.random() < 0.1
        fused.append(live.predict(case, {"sane": 0.6 if fraud else 0.05, "alarmist": 0.6}))
        if fraud or (stray and case == 2000):
            live.learn(case, "fraud" if fraud else "ok")
    assert np.median(fused[-500:]) < 0.35
    assert live.counts["held"] > 300


def test_a_default_class_completes_such_a_feed():
    rng, live = np.random.default_rng(0), OnlineBlend(["ok", "fraud"], window=50, default="ok")
    for case in range(4000):
        fraud = rng.random() < 0.1
        live.predict(case, {"sane": 0.6 if fraud else 0.05, "alarmist": 0.6})
        if fraud:
            live.learn(case, "fraud")
    assert live.predict("probe", {"sane": 0.05, "alarmist": 0.6}) < 0.1
    assert len(live._state.cases) == 50
    assert sum(live.counts[key] for key in ("labelled", "expired", "pending")) == 4001


def test_repeats_are_harmless_and_conflicts_are_errors():
    live = OnlineBlend([0, 1], window=2)
    first = live.predict("x", {"a": 0.2, "b": 0.7})
    live.learn("x", 1)
    state = live._state.slots.copy(), live.counts
    assert live.predict("x", {"b": 0.7, "a": 0.2, "c": None}) == first
    live.learn("x", True)
    with pytest.raises(ConflictError, match="other predictions"):
        live.predict("x", {"a": 0.3, "b": 0.7})
    with pytest.raises(ConflictError, match="another truth"):
        live.learn("x", 0)
    with pytest.raises(UnknownCaseError, match="'y' is unknown"):
        live.learn("y", 0)
    with pytest.raises(UnknownCaseError, match="no member 'z'"):
        live.retire("z")
    assert_array_equal(live._state.slots, state[0])
    assert live.counts == state[1]


@pytest.mark.parametrize(
    "value", [1.5, -0.1, np.inf, "maybe", [0.2], [0.5, 0.9], {"x": 1}, object(), 10**400]
)
def test_a_bad_prediction_is_named_and_changes_nothing(value):
    live = OnlineBlend([0, 1])
    live.predict(0, {"a": 0.2, "b": 0.7})
    for name in "bc":
        with pytest.raises(DescantError, match=f"member '{name}'"):
            live.predict(1, {"a": 0.2, name: value})
    assert (live.members, live.counts["cases"]) == (["a", "b"], 1)


def test_every_form_of_prediction():
    live = OnlineBlend(["no", "yes"], "mean")
    said = {
        "a": 0.8,
        "b": [0.6, 0.4],
        "c": {"yes": 1.0},
        "d": "no",
        "e": None,
        "f": np.float32("nan"),
    }
    assert live.predict(1, said) == pytest.approx((0.8 + 0.4 + 1 + 0.01) / 4, abs=1e-6)
    assert live.decide(1) == "yes"
    assert live.predict(2, {}) == 0.5
    assert OnlineBlend([1, 2], "mean").predict(1, {"a": 1}) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": [0]}, "2 to 1,000"),
        ({"rule": "market"}, "holds numbers"),
        ({"classes": [0, 1], "rule": "market:cap=0"}, "cap must be at least 1"),
        ({"classes": [0, 1], "cost": 1}, "give both"),
        ({"classes": [0, 1], "default": 2}, "default class"),
        ({"classes": "abc", "cutoff": 0.2}, "two classes"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(DescantError, match=message):
        OnlineBlend(**settings)
